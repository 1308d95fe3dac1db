package actions

import (
	"bytes"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lotse-k8s/lotse/internal/snapshots"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/backup"
	"github.com/lotse-k8s/lotse/model/project"
)

// copying is a source of snapshots, and two nodes with empty disks of 40 GB.
type copying struct {
	t       *testing.T
	ssh     *SSH
	source  *bootedServer
	keepers []*bootedServer
	taken   time.Time
}

func newCopying(t *testing.T, snapshot string) *copying {
	config := sshConfig(t)
	c := &copying{t: t, source: joinedServer(t, config, "prod-api-1", "203.0.113.1"), taken: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)}
	c.keepers = []*bootedServer{joinedServer(t, config, "prod-api-2", "203.0.113.2"), joinedServer(t, config, "prod-api-3", "203.0.113.3")}
	for _, keeper := range c.keepers {
		keeper.program("df", "echo 40000000000 40000000000")
	}
	c.source.takesSnapshots(snapshot)
	c.ssh = reaching(t, config, c.source, c.keepers[0], c.keepers[1])
	return c
}

func (c *copying) copy() (name string, refusals map[string]error, err error) {
	c.taken = c.taken.Add(time.Hour)
	order := &backup.CopyOrder{Snapshot: backup.SnapshotAt("prod", c.taken), Host: c.source.host, Keepers: []model.Host{c.keepers[0].host, c.keepers[1].host}}
	err = outcome(c.t, func() (err error) { refusals, err = c.ssh.CopySnapshot(c.t.Context(), order); return err })
	return order.Name, refusals, err
}

func (c *copying) kept(keeper int) []string {
	names, err := c.ssh.ListCopies(c.t.Context(), c.keepers[keeper].host)
	require.NoError(c.t, err)
	return names
}

func noise(size int) string {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	return string(content)
}

func TestANodeKeepsItsThreeLatestCopiesSealedAndWhole(t *testing.T) {
	whole := withChecksum(strings.Repeat("etcd", 100_000))
	c := newCopying(t, whole)
	var names []string
	for range 4 {
		name, refusals, err := c.copy()
		require.NoError(t, err)
		require.Equal(t, map[string]error{"prod-api-2": nil, "prod-api-3": nil}, refusals)
		names = append(names, name)
	}
	assert.Equal(t, names[1:], c.kept(1))
	assert.NotContains(t, c.keepers[0].read("/var/lib/lotse/copies/"+names[3]), "etcd")

	c.source.takesSnapshots(whole[:1000])
	_, _, err := c.copy()
	assert.ErrorIs(t, err, snapshots.ErrDamaged)
	c.source.program("k3s", "echo etcd has no leader; exit 1")
	_, _, err = c.copy()
	assert.ErrorContains(t, err, "etcd has no leader")
	assert.Equal(t, names[3], c.kept(0)[len(c.kept(0))-1], "a failure leaves the newest, and adds none")

	var fetched bytes.Buffer
	require.NoError(t, c.ssh.FetchCopy(t.Context(), c.keepers[0].host, names[3], &fetched))
	assert.True(t, fetched.String() == whole)
	assert.ErrorContains(t, c.ssh.FetchCopy(t.Context(), c.keepers[0].host, names[0], io.Discard), "No such file")
}

func TestACopyNeverFillsADiskAndNoKeeperHoldsUpAnother(t *testing.T) {
	c := newCopying(t, withChecksum(noise(6<<20)))
	for disk, want := range map[string]string{
		"echo 150000000 150000000":    "no room", // a thirtieth of it is too little
		"echo 40000000000 6001000000": "no room", // and here what is free beyond 15%
		"echo 40000000000 1000000":    "no room",
		"exit 1":                      "lotse-node keep",
	} {
		c.keepers[0].program("df", disk)
		name, refusals, err := c.copy()
		require.NoError(t, err)
		assert.ErrorContains(t, refusals["prod-api-2"], want, disk)
		assert.Empty(t, c.kept(0))
		assert.NoFileExists(t, c.keepers[0].root+"/var/lib/lotse/copies/.draft")
		assert.Contains(t, c.kept(1), name)
	}

	c.keepers[1].program("df", "echo 1 1")
	_, refusals, err := c.copy()
	require.NoError(t, err, "the source is not to blame")
	assert.ErrorContains(t, refusals["prod-api-3"], "no room")
}

func TestATransferThatDragsIsEnded(t *testing.T) {
	ctx, pace := paced(t.Context(), keeperRate)
	pace.credit = time.Millisecond
	_, err := pace.transfer(func([]byte) (int, error) { <-ctx.Done(); return 0, io.ErrClosedPipe }, nil)
	assert.ErrorIs(t, pace.blame(err), errTooSlow)
}

const etcdFolder = "/var/lib/rancher/k3s/server/db/etcd/"

func TestAMemberGivesItsDataWithoutK3s(t *testing.T) {
	config := sshConfig(t)
	server := joinedServer(t, config, "prod-api-1", "203.0.113.1")
	s, data := reaching(t, config, server), noise(1<<16)
	standing := func() project.Standing {
		standing, err := s.Standing(t.Context(), server.host)
		require.NoError(t, err)
		return standing
	}
	server.program("k3s", "exit 1")
	assert.Equal(t, project.Empty, standing())
	server.write(etcdFolder+"member/snap/db", data)
	assert.Equal(t, project.Stranded, standing())

	fetched, err := fetchMember(t, s, server.host)
	require.NoError(t, err)
	assert.True(t, fetched == withChecksum(data))
	server.program("cat", `/bin/cat "$1"; echo a write >>"$1"`)
	_, err = fetchMember(t, s, server.host)
	assert.ErrorIs(t, err, snapshots.ErrDamaged)

	server.write(etcdFolder+"tombstone", "")
	assert.Equal(t, project.Removed, standing())
	server.program("k3s", "echo ok")
	assert.Equal(t, project.Serving, standing())
}

func TestEtcdIsResetOnceForEachRestore(t *testing.T) {
	config := sshConfig(t)
	server := joinedServer(t, config, "prod-api-1", "203.0.113.1")
	s := reaching(t, config, server)
	require.NoError(t, outcome(t, func() error { return s.PointAt(t.Context(), server.host, "https://10.0.0.9:6443") }))
	server.write("/var/log/systemctl", "")
	server.write(etcdFolder+"member/snap/db", "its data")
	server.write(etcdFolder+"member/wal/0.wal", "its log")
	server.program("k3s", `cd /var/lib/rancher/k3s/server/db; mv etcd etcd-old-1; mkdir etcd; echo the disk is full; exit 1`)
	assert.ErrorContains(t, s.ResetEtcd(t.Context(), server.host, time.Unix(1, 0)), "the disk is full")
	assert.Equal(t, "stop k3s\nstart --no-block k3s\n", server.read("/var/log/systemctl"))
	assert.Equal(t, "its data", server.read(etcdFolder+"member/snap/db"))

	server.write("/var/log/systemctl", "")
	server.program("k3s", `[ "$2" != ps ] || exec echo c1
[ "$1" != server ] || { ! grep -qr ^server: /etc/rancher/k3s && [ -n "$K3S_TOKEN" ] && cp "${3#*=}" /var/log/restored; } || exit
echo "$*" | cut -d = -f 1 >>/var/log/systemctl`)
	for range 2 {
		require.NoError(t, s.ResetEtcd(t.Context(), server.host, time.Unix(1, 0)))
	}
	assert.Equal(t, "stop k3s\nserver --cluster-reset --cluster-reset-restore-path\nstart k3s\ncrictl stop --timeout 30 c1\n", server.read("/var/log/systemctl"))
	assert.Equal(t, withChecksum("its data"), server.read("/var/log/restored"))

	server.write("/var/log/systemctl", "")
	server.write("/var/lib/lotse/job/order", "")
	require.NoError(t, s.ResetEtcd(t.Context(), server.host, time.Unix(2, 0)))
	assert.Regexp(t, `(?s)^stop lotse-maintain\nstop k3s\nserver --cluster-reset.*start --no-block lotse-maintain\n`, server.read("/var/log/systemctl"))

	server.write("/var/log/systemctl", "")
	server.program("k3s", `rm -r /var/lib/rancher/k3s/server/db/etcd; exit 1`)
	require.Error(t, s.ResetEtcd(t.Context(), server.host, time.Unix(3, 0)))
	assert.NotContains(t, server.read("/var/log/systemctl"), "start", "k3s would found an empty cluster")
}
