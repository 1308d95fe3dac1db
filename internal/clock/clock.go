// Package clock waits without outlasting a context.
package clock

import (
	"context"
	"time"
)

// Sleep returns after d, or as soon as ctx ends. The error is that of ctx.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
