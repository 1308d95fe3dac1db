package model

import (
	"slices"
	"strings"
)

// Farewell is the outlook of deleting the cluster. Its costs leave out the volumes, which stay.
func (e *Estate) Farewell(catalog *Catalog) *Outlook {
	running, _ := e.Monthly(catalog)
	outlook := &Outlook{
		Before: CostStatus{Monthly: money(running), Currency: catalog.Currency},
		After:  CostStatus{Monthly: "0.00", Currency: catalog.Currency},
	}
	for _, server := range e.Servers {
		outlook.Changes = append(outlook.Changes, Change{
			Step: 1, Action: "remove", Node: server.Name, ServerType: server.ServerType, Location: server.Location,
			Monthly: catalog.MonthlyPrice(server.ServerType, server.Location), Reason: e.Name + " is deleted",
		})
	}
	slices.SortFunc(outlook.Changes, func(a, b Change) int { return strings.Compare(a.Node, b.Node) })
	for _, balancer := range e.LoadBalancers {
		outlook.Notes = append(outlook.Notes, "the load balancer "+balancer.Name+" goes too")
	}
	outlook.Notes = append(outlook.Notes, "the cluster's network, firewalls, placement groups and SSH keys go too")
	return outlook
}
