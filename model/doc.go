// Package model holds the Cluster resource and every decision that Lotse makes.
// It has no I/O, clock, environment or randomness of its own: time is an
// argument, and the world is reached through [Actions].
//
// One pass of the loop is:
//
//	pass := memory.Observe(ctx, act, cluster, now)
//	pass.Plan()
//	// Save the status. If that fails, stop here: record, then act.
//	pass.Prepare(ctx, act)
//	for _, node := range pass.Due() { // side by side
//		node.MakeProgress(ctx, act, pass)
//	}
//	pass.Conclude()
//	// Save the status, then publish pass.Events().
//
// Only the status and the cloud's labels last. A [Memory] may be lost at any
// moment, at the price of a few requests and a longer wait before a repair.
//
// +kubebuilder:object:generate=false
// +groupName=lotse.dev
// +versionName=v1
package model
