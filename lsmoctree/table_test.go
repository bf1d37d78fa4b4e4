package lsmoctree

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/octrail/octrail/internal/codec"
	"github.com/octrail/octrail/internal/kernel"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

func TestAFlippedBitAnywhereIsAnErrorAndNeverAWrongRow(t *testing.T) {
	h := newHarness(t, 4)
	b := newChance(3).batch(14)
	b.AddAttr("text").Append(5, point.Text("some text"))
	h.write(b)
	h.roll()
	path := h.tables()[0]
	everyone := query.Selection{} // naming all ids makes the search read every section
	for _, p := range h.twin.Select(everyone) {
		everyone.IDs = append(everyone.IDs, p.ID)
	}
	for bit := range 8 * len(h.contents(path)) {
		h.flip(path, bit)
		found, err := find(t, h.tree, everyone, nil)
		if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), path) || slices.ContainsFunc(found, func(p point.Point) bool {
			return !slices.ContainsFunc(h.twin.Select(everyone), func(stored point.Point) bool { return reflect.DeepEqual(p, stored) })
		}) {
			t.Fatalf("bit %d: the search found %d points and ended with %v", bit, len(found), err)
		}
		if report := must(h.tree.Verify(t.Context())); len(report.Problems) != 1 {
			t.Fatalf("bit %d: Verify reports %+v", bit, report)
		}
		h.flip(path, bit)
	}
	h.check(everyone)
}

func TestDamagedTableFailsOnlyWhatMeetsIt(t *testing.T) {
	h := newHarness(t, 8)
	h.write(grid(5, 0))
	h.roll()
	h.flip(h.tables()[0], 8*headerBytes+20)
	for s := range int64(2 * minTier) {
		h.write(grid(5, 1+s))
		h.roll()
	}
	if err := h.tree.Compact(t.Context()); !errors.Is(err, ErrDamaged) {
		t.Fatalf("Compact ended with %v", err)
	}
	for h.engine.mergeNext(t.Context()) {
	}
	if len(h.tables()) != 2 {
		t.Errorf("the tables are %v, want the damaged one and all the others merged", h.tables())
	}
	h.restart()
	h.check(query.Selection{From: at(1)})
	if _, err := find(t, h.tree, query.Selection{}, nil); !errors.Is(err, ErrDamaged) {
		t.Errorf("a search of the damaged table ended with %v", err)
	}
}

func TestTableOfTheWrongLengthIsDamaged(t *testing.T) {
	for _, change := range []int64{-1, 1} {
		h := newHarness(t, 8)
		h.write(grid(5, 0))
		h.roll()
		f := must(h.fs.OpenWritable(h.tables()[0]))
		h.ok(errors.Join(f.Truncate(must(f.Size())+change), f.Close()))
		if report := must(h.tree.Verify(t.Context())); len(report.Problems) != 1 || !errors.Is(report.Problems[0], ErrDamaged) {
			t.Errorf("%+d bytes: %+v", change, report)
		}
	}
}

func TestInspectDescribesFilesAndFindsDamage(t *testing.T) {
	h := newHarness(t, 8)
	h.write(grid(5, 0, 1))
	saved := h.save()
	table := h.contents(h.tables()[0])
	damaged := append([]byte{}, table...)
	damaged[headerBytes] ^= 1
	for _, c := range []struct {
		name     string
		contents []byte
		text     string
		err      error
	}{
		{"copy", table, "50, of 25 objects", nil},
		{"damaged.sst", damaged, "0,0,0.004,0.004", ErrDamaged},
		{"empty.sst", nil, "", ErrDamaged},
		{manifestName, h.contents(saved + "/" + manifestName), `"points": 50`, nil},
		{"notes.txt", []byte("hello"), "", ErrUnknownFile},
	} {
		path := filepath.Join(t.TempDir(), c.name)
		h.ok(os.WriteFile(path, c.contents, 0o600))
		var out strings.Builder
		if err := Inspect(&out, path); !errors.Is(err, c.err) || !strings.Contains(out.String(), c.text) {
			t.Errorf("%s: error %v, want %v and %q in:\n%s", c.name, err, c.err, c.text, &out)
		}
	}
}

func TestBloomFilterKeepsItsIDsAndPassesFewOthers(t *testing.T) {
	var ids dictionary
	for n := range 5000 {
		ids = append(ids, fmt.Sprint(n))
	}
	filter, passed := newBloom(ids), 0
	for _, id := range ids {
		if !filter.mayHold(id) {
			t.Fatalf("lost %s", id)
		}
		if filter.mayHold("x" + id) {
			passed++
		}
	}
	if passed > len(ids)/50 {
		t.Errorf("%d of %d absent ids passed", passed, len(ids))
	}
}

func TestCachedChunksStayWhileTheyAreUsed(t *testing.T) {
	chunks, tables := make([]chunk, 4), make([]table, 2)
	for i := range chunks {
		chunks[i].size = 1
	}
	c := newChunkCache(2 * chunks[0].cost())
	put := func(n int) { c.put(&tables[n%2], &chunks[n], append(make([]byte, 0, 1+kernel.Padding), byte(n))) }
	expect := func(want ...byte) {
		t.Helper()
		var got []byte
		for i := range chunks {
			got = append(got, chunks[i].cached()...)
		}
		if !slices.Equal(got, want) || c.size() != int64(len(want))*chunks[0].cost() {
			t.Errorf("%v are cached in %d bytes, want %v", got, c.size(), want)
		}
	}
	put(0)
	put(1)
	put(1)
	chunks[0].used.Store(true)
	put(2)
	expect(0, 2)
	put(3)
	expect(0, 3)
	c.forget(&tables[1])
	expect(0)
	chunks[0].used.Store(true)
	c.setLimit(0)
	expect()
}

func TestCacheDropsTheLeastRecentlyUsed(t *testing.T) {
	c, tables := newCache(2*(100+cacheEntryBytes)), make([]table, 3)
	key := func(n int) cacheKey { return cacheKey{table: &tables[n]} }
	c.put(key(0), 0, 100)
	c.put(key(1), 1, 100)
	c.get(key(0))
	if c.put(key(2), 2, 100); c.get(key(0)) != 0 || c.get(key(1)) != nil || c.get(key(2)) != 2 {
		t.Errorf("the cache holds %v", c.entries)
	}
}

// FuzzSections gives each section's decoder bytes that got past their checksum,
// and uses what it accepts.
func FuzzSections(f *testing.F) {
	leaf := &octant{count: 3, points: chunk{extent: extent{size: 9}}}
	index := newIDIndexWriter(2)
	index.addLeaf(1, 300, 1)
	f.Add(appendOctree(nil, newParent([8]*octant{1: leaf, 6: leaf})))
	f.Add(appendDictionary(nil, dictionary{"", "ship 1", "ship 1", "ship 2"}))
	f.Add(index.appendTo(nil))
	f.Add(idDirectory{perPage: 2, pages: []pageEntry{{last: "a", index: extent{size: 5}}, {last: "b"}}}.appendTo(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		if root, ok := accepts(data, decodeOctree); ok {
			again, _ := accepts(appendOctree(nil, root), decodeOctree)
			if again.count != root.count || again.bounds != root.bounds || again.endLeaf != root.endLeaf {
				t.Errorf("the octree %+v came back as %+v", root, again)
			}
		}
		if ids, ok := accepts(data, decodeDictionary); ok {
			for _, id := range ids {
				if n, found := ids.number(id); !found || ids[n] != id {
					t.Errorf("%q is not found in its own dictionary", id)
				}
			}
		}
		if index, ok := accepts(data, decodeIDIndex); ok {
			for n := range index.last {
				index.appendLeaves(nil, uint32(n), 1000)
			}
			newIDIndex(0).add(index, 0, len(index.last))
		}
		if d, ok := accepts(data, decodeIDDirectory); ok {
			for _, page := range d.pages {
				if n, possible := d.find(page.last); !possible || d.pages[n].last != page.last {
					t.Errorf("%q is not found in its own directory", page.last)
				}
			}
		}
		if filter, ok := accepts(data, decodeBloom); ok {
			filter.mayHold("a")
		}
	})
}

func accepts[T any](data []byte, decode sectionDecoder[T]) (T, bool) {
	r := codec.NewReader(data)
	value, _ := decode(&r)
	return value, r.End() == nil
}
