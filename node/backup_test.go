package node

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/backup"
	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

func (n *testNode) goClient(t *testing.T) *client.Client {
	c := must(client.New(client.Config{Dial: n.Dial}))
	t.Cleanup(func() { check(t, c.Close()) })
	return c
}

// pointsIn returns all that a backup's files hold.
func pointsIn(t *testing.T, dir string) (points []point.Point) {
	for _, path := range must(filepath.Glob(filepath.Join(dir, "*"+backup.PartSuffix))) {
		check(t, InspectPoints(path, func(b *point.Batch) error {
			points = append(points, twin.Points(b)...)
			return nil
		}))
	}
	return points
}

func wantFailure(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func TestALoneNodesBackupFillsThreeWithItsSettings(t *testing.T) {
	t.Parallel()
	var model twin.Store
	lone, dir, ctx := startInMemory(t), t.TempDir(), t.Context()
	from := lone.goClient(t)
	fill(t, lone, &model, 1)
	big := town(rand.New(rand.NewPCG(1, 0)), 40_000, 5000)
	model.Write(big)
	// Settings that would refuse the points that are there, and a floor that outlives its retention.
	now := time.Now()
	check(t, errors.Join(lone.write("s", big), lone.write("ahead", onePoint("a", now.Add(20*time.Hour).UnixMicro())),
		lone.write("kept", onePoint("old", 0)), lone.write("kept", onePoint("new", now.UnixMicro())),
		from.SetStream(ctx, "ahead", client.StreamSettings{MaxFuture: new(time.Minute)}),
		from.SetStream(ctx, "kept", client.StreamSettings{Retention: new(time.Hour)}),
		from.SetStream(ctx, "kept", client.StreamSettings{Retention: new(100 * 365 * 24 * time.Hour)})))
	taken := must(from.Backup(ctx, dir))

	nodes, _ := startCluster(t, 3)
	to := nodes[1].goClient(t)
	if restored := must(to.Restore(ctx, dir)); restored.BackupInfo != taken.BackupInfo || taken.Points != model.Count(query.Selection{})+2 {
		t.Errorf("took %+v, and restored %+v", taken, restored)
	}
	wantAllAgree(t, &model, nodes[2])
	describe := func(c *client.Client) (all []string) {
		for _, s := range must(c.Streams(ctx)) {
			all = append(all, fmt.Sprint(s.Name, s.Points, s.Retention, s.MaxFuture))
		}
		return all
	}
	if got, want := describe(to), describe(from); !slices.Equal(got, want) {
		t.Errorf("the streams are %q, want %q", got, want)
	}
	if nodes[0].write("kept", onePoint("old", 0)) == nil {
		t.Error("a point that had expired was taken")
	}
	if subs := nodes[0].placed(); !slices.ContainsFunc(subs, func(sub catalog.Subdomain) bool { return sub.Group != subs[0].Group }) {
		t.Errorf("all is in group %d", subs[0].Group)
	}
	_, err := to.Restore(ctx, dir)
	wantFailure(t, err, "needs an empty cluster")
	_, err = to.Backup(ctx, dir)
	wantFailure(t, err, "another cluster")
}

func TestABackupDuringTransfersDeletesAndALeadersDeathHoldsEachPointOnce(t *testing.T) {
	t.Parallel()
	c, dir, ctx := startWatched(t, 4), t.TempDir(), t.Context()
	victim := int(awaitHealthy(t, c.nodes...).Catalog.Leader[0] - 'a')
	n := c.nodes[(victim+1)%3]
	caller := n.goClient(t)
	// Object 0 is written and deleted all the while. The others change only between backups.
	churned := query.Selection{IDs: []string{"0"}}
	c.model.Delete(churned)
	busy, calm := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer calm()
	running.Go(func() {
		for r := rand.New(rand.NewPCG(4, 1)); busy.Err() == nil; _ = caller.Delete(ctx, "s", churned) {
			_ = n.write("s", town(r, 50, 1))
			shard, _ := n.view().ShardAt("s", 1e15)
			if sub := shard.Subdomains[r.IntN(len(shard.Subdomains))]; len(shard.Subdomains) < 4 {
				_ = n.mover.Load().Split(busy, sub.ID, r.IntN(2) == 0, nil)
			} else {
				_ = n.mover.Load().Move(busy, sub.ID, sub.Group%3+1, nil)
			}
		}
	})
	backUp := func() {
		must(caller.Backup(ctx, dir))
		got := pointsIn(t, dir)
		var distinct twin.Store
		for _, p := range got {
			b := new(point.Batch)
			check(t, b.Append(p))
			distinct.Write(b)
		}
		check(t, distinct.Check(query.Selection{}, got))
		check(t, c.model.Check(query.Selection{}, slices.DeleteFunc(got, func(p point.Point) bool { return p.ID == "0" })))
	}
	for round := 1; round < 6 || len(n.placed()) < 4; round++ {
		c.write(n, town(c.r, 200, 20))
		c.model.Delete(churned)
		gone := query.Selection{IDs: []string{fmt.Sprint(round)}}
		eventually(t, func() error { return caller.Delete(ctx, "s", gone) })
		c.model.Delete(gone)
		backUp()
	}
	c.write(n, town(c.r, 200, 20))
	c.model.Delete(churned)
	running.Go(func() { c.cutPower(victim)() })
	for backUp(); n.router.IsUp(c.nodes[victim].id); {
		backUp()
	}
}

func TestADamagedBackupIsRefusedWithTheClusterUnchanged(t *testing.T) {
	t.Parallel()
	var model twin.Store
	source, target, whole, ctx := startInMemory(t), startInMemory(t), t.TempDir(), t.Context()
	fill(t, source, &model, 1)
	must(source.goClient(t).Backup(ctx, whole))
	to, unchanged := target.goClient(t), target.view().Index
	edit := func(path string, change func([]byte) []byte) error {
		return os.WriteFile(path, change(must(os.ReadFile(path))), 0o600)
	}
	flip := func(data []byte) []byte {
		data[len(data)-1] ^= 1
		return data
	}
	reseal := func(version uint32, old, with string) func([]byte) []byte {
		return func(data []byte) []byte {
			format := envelope.Format{Magic: string(data[:envelope.MagicBytes]), Version: version}
			return format.Seal([]byte(strings.Replace(string(must(format.Open(data))), old, with, 1)))
		}
	}
	for want, damage := range map[string]func(manifest string, parts []string) error{
		"fails its checksum":  func(_ string, parts []string) error { return edit(parts[len(parts)-1], flip) },
		"should have":         func(_ string, parts []string) error { return os.Truncate(parts[0], 50) },
		"at offset 0":         func(_ string, parts []string) error { return os.Truncate(parts[0], 0) },
		"the file is missing": func(_ string, parts []string) error { return os.Remove(parts[1]) },
		"holds the points of": func(_ string, parts []string) error {
			return edit(parts[0], func([]byte) []byte { return must(os.ReadFile(parts[1])) })
		},
		"checksum mismatch":  func(manifest string, _ []string) error { return edit(manifest, flip) },
		"too short":          func(manifest string, _ []string) error { return os.Truncate(manifest, 3) },
		"has not finished":   func(manifest string, _ []string) error { return os.Remove(manifest) },
		"there is no backup": func(manifest string, _ []string) error { return os.RemoveAll(filepath.Dir(manifest)) },
		"a newer version":    func(manifest string, _ []string) error { return edit(manifest, reseal(2, "", "")) },
		"overlap":            func(manifest string, _ []string) error { return edit(manifest, reseal(1, `"to":-`, `"to":`)) },
		"no backup has": func(manifest string, _ []string) error {
			return edit(manifest, reseal(1, `"retention":0`, `"retention":-1`))
		},
	} {
		dir := t.TempDir()
		check(t, os.CopyFS(dir, os.DirFS(whole)))
		check(t, damage(filepath.Join(dir, "BACKUP"), must(filepath.Glob(filepath.Join(dir, "*"+backup.PartSuffix)))))
		_, err := to.Restore(ctx, dir)
		if wantFailure(t, err, want); target.view().Index != unchanged {
			t.Fatalf("%s: the catalog has changed", want)
		}
	}
	must(to.Restore(ctx, whole))
	wantAllAgree(t, &model, target)
}

func TestAnInterruptedRestoreIsMarkedAndCanBeRunAgain(t *testing.T) {
	t.Parallel()
	var model twin.Store
	source, dir, other := startInMemory(t), t.TempDir(), t.TempDir()
	must(source.goClient(t).Backup(t.Context(), other))
	fill(t, source, &model, 1)
	must(source.goClient(t).Backup(t.Context(), dir))

	// The power is cut when three of the shards have been made.
	disk := memfs.New()
	first := startOn(t, disk, Config{})
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	left := make(chan *memfs.FS, 1)
	cut := sync.OnceFunc(func() {
		left <- disk.Crash(nil)
		interrupt()
	})
	disk.SetHook(func(call memfs.Call) error {
		if call.Op == "Sync" && strings.Contains(call.Path, groupsDir) && len(slices.Collect(first.view().AllShards("s"))) == 3 {
			cut()
		}
		return nil
	})
	_, err := first.goClient(t).Restore(ctx, dir)
	wantFailure(t, err, "run it again")

	target := startOn(t, <-left, Config{})
	to := target.goClient(t)
	if count := must(target.count("s", query.Selection{})); count >= model.Count(query.Selection{}) {
		t.Errorf("it has all %d points", count)
	}
	_, err = to.Restore(t.Context(), other)
	wantFailure(t, err, "a part of another backup")
	_, err = to.Backup(t.Context(), t.TempDir())
	wantFailure(t, err, "has not finished")
	must(to.Restore(t.Context(), dir))
	wantAllAgree(t, &model, target)
	if streams := must(to.Streams(t.Context())); len(streams) != 1 || streams[0].MaxFuture != 24*time.Hour {
		t.Errorf("the streams are %+v", streams)
	}
}
