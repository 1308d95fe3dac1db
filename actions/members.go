package actions

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/lotse-k8s/lotse/model"
)

const membersLimit = 3 * time.Second

// EtcdMembers asks k3s's supervisor on one etcd server, over the private network.
func (s *SSH) EtcdMembers(ctx context.Context, host model.Host) ([]model.Member, error) {
	members, err := s.etcdMembers(ctx, host.PrivateIP)
	if err != nil {
		return nil, fmt.Errorf("ask %s for etcd's members: %w", host.Name, rootCause(err))
	}
	return members, nil
}

func (s *SSH) etcdMembers(ctx context.Context, address string) ([]model.Member, error) {
	if address == "" {
		return nil, errors.New("it has no private address")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+net.JoinHostPort(address, "6443")+"/db/info", nil)
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth("server", s.config.Key.ServerPassword())
	response, err := s.supervisorClient().Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("HTTP %s", response.Status)
	}
	return decodeMembers(response.Body)
}

// supervisorClient trusts the cluster's CA alone, because it sends the server password.
func (s *SSH) supervisorClient() *http.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(s.config.ClusterCA)
	return &http.Client{
		Timeout:   membersLimit,
		Transport: &http.Transport{DialContext: s.dial, TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true},
	}
}

func decodeMembers(body io.Reader) ([]model.Member, error) {
	var info struct {
		Members []struct {
			Name      string
			PeerURLs  []string
			IsLearner bool
		}
	}
	if err := json.NewDecoder(body).Decode(&info); err != nil {
		return nil, err
	}
	if len(info.Members) == 0 { // a member always knows of itself
		return nil, errors.New("the answer lists none")
	}
	members := make([]model.Member, len(info.Members))
	for i, member := range info.Members {
		members[i] = model.Member{Name: member.Name, Learner: member.IsLearner}
		if len(member.PeerURLs) > 0 {
			peer, err := url.Parse(member.PeerURLs[0])
			if err != nil {
				return nil, err
			}
			members[i].Address = peer.Hostname()
		}
	}
	return members, nil
}
