package world

import "encoding/json"

// Pass has the leader make one pass now, due or not. Like the real agent's, it copies the Cluster and compares the status twice.
func (w *World) Pass() { w.leader.pass() }

// MeasureStatus has every later save measured, which is too slow for most runs.
func (w *World) MeasureStatus() { w.largestStatus = w.statusSize() }

// StatusSize returns the bytes of the stored status as JSON, and the most since [World.MeasureStatus].
func (w *World) StatusSize() (now, largest int) { return w.statusSize(), w.largestStatus }

func (w *World) noteStatusSize() {
	if w.largestStatus > 0 {
		w.largestStatus = max(w.largestStatus, w.statusSize())
	}
}

func (w *World) statusSize() int {
	text, _ := json.Marshal(w.cluster.Status) // It has only plain types.
	return len(text)
}
