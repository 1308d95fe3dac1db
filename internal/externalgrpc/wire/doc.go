// Package wire holds the messages that cluster-autoscaler and the agent exchange.
//
// After a change to provider.proto, run this here, with protoc and protoc-gen-go on the PATH:
//
//	protoc --go_out=. --go_opt=paths=source_relative provider.proto
package wire
