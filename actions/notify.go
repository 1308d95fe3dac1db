package actions

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/lotse-k8s/lotse/internal/redact"
	"github.com/lotse-k8s/lotse/model/notify"
	"github.com/lotse-k8s/lotse/rest"
)

// receiverLimit is how long a receiver has to answer.
const receiverLimit = 10 * time.Second

// Notifier is [notify.Sender] over HTTP.
type Notifier struct {
	readSecret func(ctx context.Context, name string) (map[string][]byte, error)
	client     *http.Client
	jobs       *jobs
}

func newNotifier(config Config) *Notifier {
	wake := config.Wake
	if wake == nil {
		wake = func() {}
	}
	return &Notifier{readSecret: config.ReadSecret, jobs: newJobs(wake), client: &http.Client{
		Transport: rest.NewTransport(config.Settings.Proxy, config.Settings.ExtraCA),
		Timeout:   receiverLimit,
		// A redirect would turn the POST into a GET that seems to succeed, and tell the next host the URL.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Beat implements [notify.Sender].
func (n *Notifier) Beat(ctx context.Context, secret string, alive bool) (notify.Receivers, error) {
	return poll(ctx, n.jobs, "heartbeat", [2]any{secret, alive}, func(ctx context.Context) (notify.Receivers, error) {
		return n.beat(ctx, secret, alive)
	})
}

func (n *Notifier) beat(ctx context.Context, secret string, alive bool) (notify.Receivers, error) {
	webhook, webhookErr := n.address(ctx, secret, notify.WebhookKey)
	heartbeat, heartbeatErr := n.address(ctx, secret, notify.HeartbeatKey)
	found := notify.Receivers{Webhook: webhook != nil, Heartbeat: heartbeat != nil}
	switch {
	case found.Heartbeat && alive:
		found.BeatErr = n.call(notify.HeartbeatKey, (&http.Request{Method: http.MethodGet, URL: heartbeat, Header: http.Header{}}).WithContext(ctx))
	case !found.Webhook && !found.Heartbeat && webhookErr == nil && heartbeatErr == nil:
		return found, fmt.Errorf("the Secret kube-system/%s has neither the key %s nor %s", secret, notify.WebhookKey, notify.HeartbeatKey)
	case found.Webhook:
		found.BeatErr, heartbeatErr = heartbeatErr, nil
	}
	return found, cmp.Or(webhookErr, heartbeatErr)
}

// Notify implements [notify.Sender].
func (n *Notifier) Notify(ctx context.Context, secret string, message notify.Message) error {
	return pollErr(ctx, n.jobs, message.Reason, [2]any{secret, message}, func(ctx context.Context) error {
		webhook, err := n.address(ctx, secret, notify.WebhookKey)
		if webhook == nil {
			return cmp.Or(err, fmt.Errorf("the Secret kube-system/%s has no key %s", secret, notify.WebhookKey))
		}
		request, err := postOf(ctx, webhook, message)
		if err != nil {
			return err
		}
		return n.call(notify.WebhookKey, request)
	})
}

// postOf is one request for every receiver. Slack and Mattermost show "text", and each ignores what it does not know.
func postOf(ctx context.Context, webhook *url.URL, message notify.Message) (*http.Request, error) {
	type mentions struct {
		Parse []string `json:"parse"`
	}
	message.Text = redact.Text(message.Text)
	body, _ := json.Marshal(struct { // strings cannot fail
		notify.Message
		// Discord shows this, and pings nobody for it.
		Content         string   `json:"content"`
		AllowedMentions mentions `json:"allowed_mentions"`
	}{message, message.Text, mentions{Parse: []string{}}})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, webhook.String(), bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("its url cannot be used")
	}
	request.Header.Set("Content-Type", "application/json")
	// ntfy would show the JSON itself. These would overrule a template in the URL.
	if query := webhook.Query(); !query.Has("tpl") && !query.Has("template") {
		request.Header.Set("X-Template", "yes")
		request.Header.Set("X-Message", "{{.text}}")
	}
	return request, nil
}

// address returns nil and no error if the Secret lacks the key.
func (n *Notifier) address(ctx context.Context, secret, key string) (*url.URL, error) {
	data, err := n.readSecret(ctx, secret)
	if err != nil {
		return nil, fmt.Errorf("read the Secret kube-system/%s: %w", secret, err)
	} else if len(bytes.TrimSpace(data[key])) == 0 {
		return nil, nil
	}
	address, err := ParseReceiver(string(data[key]))
	if err != nil {
		return nil, fmt.Errorf("the key %s of the Secret kube-system/%s %w", key, secret, err)
	}
	return address, nil
}

// ParseReceiver reads a URL as a file or a paste may hold it. Its error completes a sentence, and quotes nothing.
func ParseReceiver(text string) (*url.URL, error) {
	text = strings.Trim(text, "\ufeff \t\r\n\"'")
	address, err := url.Parse(text)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" || strings.ContainsAny(text, " \t") {
		return nil, errors.New("must hold one URL that begins with https:// or http://")
	}
	return address, nil
}

// call says only how a request failed: any part of the URL may be its secret, and an answer may quote it.
func (n *Notifier) call(key string, request *http.Request) error {
	response, err := n.client.Do(request)
	if timeout, ok := errors.AsType[*url.Error](err); ok && timeout.Timeout() {
		return fmt.Errorf("its %s did not answer in %s", key, receiverLimit)
	} else if err != nil {
		return fmt.Errorf("its %s cannot be reached: %s", key, strings.ReplaceAll(rootCause(err).Error(), request.URL.Hostname(), "its host"))
	}
	defer response.Body.Close()
	if code := response.StatusCode; code/100 != 2 {
		return fmt.Errorf("its %s answered %d %s", key, code, http.StatusText(code))
	}
	return nil
}
