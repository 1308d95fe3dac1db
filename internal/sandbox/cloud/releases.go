package cloud

import (
	_ "embed"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

//go:embed channels.json
var channelsJSON []byte

// releases is what k3s has published.
type releases struct {
	channels []*channel
	newest   map[string]int // by minor release, the highest patch that can be downloaded
}

type channel struct {
	ID            string `json:"id"`
	Type          string `json:"type"`
	Name          string `json:"name"`
	Latest        string `json:"latest,omitempty"`
	LatestRegexp  string `json:"latestRegexp,omitempty"`
	ExcludeRegexp string `json:"excludeRegexp,omitempty"`
}

var releasePattern = regexp.MustCompile(`^(v\d+\.\d+)\.(\d+)(?:-rc\d+)?\+k3s\d+$`)

func parseRelease(version string) (minor string, patch int, ok bool) {
	parts := releasePattern.FindStringSubmatch(version)
	if parts == nil {
		return "", 0, false
	}
	patch, err := strconv.Atoi(parts[2])
	return parts[1], patch, err == nil
}

func newReleases() releases {
	r := releases{newest: map[string]int{}}
	if err := json.Unmarshal(channelsJSON, &r.channels); err != nil {
		panic(err) // the file is embedded
	}
	for _, ch := range r.channels {
		r.publish(ch.Name, ch.Latest)
	}
	return r
}

func (r *releases) channel(name string) *channel {
	if i := slices.IndexFunc(r.channels, func(ch *channel) bool { return ch.Name == name }); i >= 0 {
		return r.channels[i]
	}
	return nil
}

// publish points a channel at a release, which can be downloaded from then on.
func (r *releases) publish(name, version string) {
	ch := r.channel(name)
	if ch == nil {
		ch = &channel{}
		r.channels = append(r.channels, ch)
	}
	ch.ID, ch.Type, ch.Name, ch.Latest = name, "channel", name, version
	if minor, patch, ok := parseRelease(version); ok {
		r.newest[minor] = max(r.newest[minor], patch)
	}
}

func (r *releases) has(version string) bool {
	minor, patch, ok := parseRelease(version)
	newest, known := r.newest[minor]
	return ok && known && patch <= newest
}

// serveChannels adapts a handler of the channel server, which needs no token and has no rate limit.
func (c *Cloud) serveChannels(handle func(call, http.Header) (int, []byte)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		request := call{Request: r, from: c.sourceOf(r)}
		status, reply := handle(request, w.Header())
		c.record(request.logEntry(status, nil))
		c.mu.Unlock()
		w.WriteHeader(status)
		_, _ = w.Write(reply)
	}
}

func (c *Cloud) channelList(r call, header http.Header) (int, []byte) {
	switch {
	case c.strike(ChannelsDown, r.matches) != nil:
		return http.StatusServiceUnavailable, nil
	case strings.Contains(r.UserAgent(), "Mozilla"):
		header.Set("Content-Type", "text/html")
		return http.StatusOK, []byte("<!DOCTYPE html><title>channels</title>\n")
	}
	header.Set("Content-Type", "application/json")
	return encode(http.StatusOK, envelope{"type": "collection", "resourceType": "channels", "data": c.releases.channels}, nil)
}

func (c *Cloud) channelRedirect(r call, header http.Header) (int, []byte) {
	ch := c.releases.channel(r.PathValue("name"))
	switch {
	case c.strike(ChannelsDown, r.matches) != nil:
		return http.StatusServiceUnavailable, nil
	case ch == nil || ch.Latest == "":
		return http.StatusNotFound, nil
	}
	header.Set("Location", "/k3s/releases/tag/"+ch.Latest)
	return http.StatusFound, nil
}
