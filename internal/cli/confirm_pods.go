package cli

import (
	"context"
	"os"

	"golang.org/x/term"

	"github.com/lotse-k8s/lotse/internal/escape"
	"github.com/lotse-k8s/lotse/model/forecast"
)

// confirmPods asks before pods come to harm, since the agent drains a node that was named whether or not they fit elsewhere.
// Without a terminal there is no one to ask, and a script goes on.
func (a *app) confirmPods(ctx context.Context, name string, yes bool, change func(*forecast.Edit)) error {
	if keyboard, ok := a.Stdin.(*os.File); yes || !ok || !term.IsTerminal(int(keyboard.Fd())) {
		return nil
	}
	warnings, err := a.harmToPods(ctx, name, change)
	if err != nil {
		a.progress("What would become of the pods cannot be shown: %v", err)
	}
	for _, warning := range warnings {
		a.progress("Warning: %s", escape.Line(warning))
	}
	return a.confirm(ctx, err == nil && len(warnings) == 0, "Go ahead?")
}

func (a *app) harmToPods(ctx context.Context, name string, change func(*forecast.Edit)) ([]string, error) {
	owned, err := a.findOwned(ctx, name)
	if err != nil {
		return nil, err
	}
	outlook, err := a.planRunning(ctx, owned, change)
	if err != nil {
		return nil, err
	}
	return append(outlook.Pods.Warnings(), outlook.Problems...), nil // Behind a stall lie drains that were not played.
}
