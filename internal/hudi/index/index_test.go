package index

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/huditest"
	"github.com/skep-lake/skep/internal/spill"
)

var fields = []string{"a", "b"}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func vector(keys ...string) *batch.Vector {
	v := batch.NewVector(schema.Type{Kind: schema.String})
	for _, key := range keys {
		v.AppendString(key)
	}
	return v
}

func numbered(n int) (keys []string) {
	for i := range n {
		keys = append(keys, fmt.Sprintf("a:%d,b:%d", i/3, i%3))
	}
	return keys
}

// fixture is a table whose files are empty, and indexes of it that hold whatever a test says.
type fixture struct {
	*huditest.Table
	t      *testing.T
	scope  Scope
	memory int64
}

func newFixture(t *testing.T, global bool, memory int64) *fixture {
	f := &fixture{huditest.Create(t, t.TempDir(), "id INT, p STRING", "p"), t, Scope{global}, memory}
	f.Commit("first")
	return f
}

func (f *fixture) open() *Index {
	table := f.Open()
	x := New(table.FS, f.scope, fields, spill.Budget{Bytes: f.memory})
	f.t.Cleanup(x.Close)
	check(f.t, x.Advance(f.t.Context(), table))
	return x
}

// save makes a commit to some partitions, and stores the index as of it.
func (f *fixture) save(x *Index, partitions ...string) string {
	check(f.t, x.Advance(f.t.Context(), f.Open()))
	time := f.Commit(partitions...)
	table := f.Open()
	own, _ := table.Timeline.Find(time)
	body, err := table.Commit(f.t.Context(), own)
	check(f.t, err)
	x.Committed(own, body)
	check(f.t, x.Save(f.t.Context()))
	return time
}

// find gives each key's matches as text.
func find(t *testing.T, x *Index, partition string, keys ...string) ([]string, error) {
	wanted, found := Keys{partition, vector(keys...)}, make([]string, len(keys))
	if err := x.Fetch(t.Context(), []Keys{wanted}); err != nil {
		return nil, err
	}
	matches, err := x.Find(wanted)
	for row := range keys {
		var texts []string
		for _, m := range matches.Of(row) {
			texts = append(texts, fmt.Sprint(m.FileID, m.State))
		}
		found[row] = strings.Join(slices.Sorted(slices.Values(texts)), " ")
	}
	return found, err
}

// model is an index as plain maps.
type model map[hudi.GroupID]map[string]State

func (m model) find(scope Scope, partition, key string) string {
	var texts []string
	for id, keys := range m {
		if state := keys[key]; (state == Live || state == Deleted) && (scope.Global || id.Partition == partition) {
			texts = append(texts, fmt.Sprint(id.FileID, state))
		}
	}
	return strings.Join(slices.Sorted(slices.Values(texts)), " ")
}

func TestRandomChangesAgreeWithAMap(t *testing.T) {
	ids := []hudi.GroupID{{Partition: "p", FileID: "f"}, {Partition: "p", FileID: "g"}, {Partition: "q", FileID: "h"}}
	all := append(numbered(3000), "", "a:", "a:1", "a:1,b:2,b:3", "a:1,b:2,b:", "1,2", "\x01\x0112", "a:"+strings.Repeat("x", 300)+",b:1")
	for seed, memory := range []int64{1, 4 << 10, 1 << 30, 4 << 10} {
		f, r := newFixture(t, seed%2 == 0, memory), rand.New(rand.NewPCG(uint64(seed), 0))
		some := func() []string {
			r.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
			return all[:1+r.IntN(len(all))>>r.IntN(12)]
		}
		x, model := f.open(), model{}
		for step := range 100 {
			switch id := ids[r.IntN(len(ids))]; r.IntN(10) {
			case 0:
				x.Forget(id)
				delete(model, id)
			case 1, 2:
				f.save(x)
				if stored, _ := os.ReadDir(filepath.Join(f.Dir, dir)); len(stored) > 8 {
					t.Fatalf("the index has %d files", len(stored))
				}
				x = f.open()
			default:
				if model[id] == nil {
					x.Track(id)
					model[id] = map[string]State{}
				}
				keys, state := some(), State(1+r.IntN(3))
				check(t, x.Set(x.Group(id), vector(keys...), state))
				for _, key := range keys {
					model[id][key] = state
				}
			}
			keys := some()
			got, err := find(t, x, "p", keys...)
			check(t, err)
			for i, key := range keys {
				if want := model.find(f.scope, "p", key); got[i] != want {
					t.Fatalf("seed %d, step %d: %q is in %q, want %q", seed, step, key, got[i], want)
				}
			}
		}
	}
}

func TestKeysWithOneHashAreToldApart(t *testing.T) {
	x, byPlace := newFixture(t, true, 1<<30).open(), map[uint32]string{}
	keys := numbered(300_000)
	group, collisions := x.Track(hudi.GroupID{FileID: "f"}), 0
	for row, place := range x.pack("", vector(keys...)).places {
		twin, collides := byPlace[place]
		if byPlace[place] = keys[row]; !collides {
			continue
		}
		collisions++
		check(t, x.Set(group, vector(twin, keys[row]), Live))
		check(t, x.Set(group, vector(twin), Gone))
		if got, err := find(t, x, "", twin, keys[row]); err != nil || !slices.Equal(got, []string{"", "f1"}) {
			t.Errorf("%q and %q are in %q, %v", twin, keys[row], got, err)
		}
	}
	if collisions == 0 {
		t.Fatal("no two keys had one hash")
	}
}

func TestALargeRunIsReadInRanges(t *testing.T) {
	f, keys := newFixture(t, true, 1<<20), numbered(200_000)
	x := f.open()
	check(t, x.Set(x.Track(hudi.GroupID{FileID: "f"}), vector(keys...), Live))
	f.save(x)
	for _, asked := range [][]string{{keys[7], keys[199_999]}, keys} {
		x = f.open()
		got, err := find(t, x, "", asked...)
		if check(t, err); !slices.Equal(slices.Compact(got), []string{"f1"}) || (x.runs[0].data == nil) != (len(asked) == 2) {
			t.Errorf("%d keys are in %q, by reading %d bytes whole", len(asked), slices.Compact(got), len(x.runs[0].data))
		}
	}
}

func TestRunsKeepToTheBudget(t *testing.T) {
	const budget = 256 << 10
	x := newFixture(t, true, budget).open()
	group := x.Track(hudi.GroupID{FileID: "f"})
	for keys := range slices.Chunk(numbered(100_000), 1000) {
		check(t, x.Set(group, vector(keys...), Live))
	}
	if left := x.spare().Bytes; len(x.runs) < 5 || left < 0 || left == budget || x.fresh.size > budget/2 {
		t.Errorf("%d runs leave %d bytes, beside a memtable of %d", len(x.runs), left, x.fresh.size)
	}
}

func TestDamageNeverChangesAnAnswer(t *testing.T) {
	f, keys := newFixture(t, true, 1), numbered(30)
	x, id := f.open(), hudi.GroupID{FileID: "f"}
	check(t, x.Set(x.Track(id), vector(keys...), Live))
	f.save(x)
	names, _ := filepath.Glob(filepath.Join(f.Dir, dir, "*"))
	if len(names) != 2 {
		t.Fatalf("the index is %q", names)
	}
	for _, name := range names {
		whole, err := os.ReadFile(name)
		check(t, err)
		for at := range whole {
			flipped := slices.Clone(whole)
			flipped[at] ^= 1 << (at % 8)
			for _, damaged := range [][]byte{flipped, whole[:at]} {
				check(t, os.WriteFile(name, damaged, 0o666))
				x := f.open()
				if _, err := find(t, x, "", keys...); x.Group(id) != nil && !errors.Is(err, ErrUnusable) {
					t.Fatalf("damage at byte %d of %s gave %v", at, name, err)
				}
			}
		}
		check(t, os.WriteFile(name, whole, 0o666))
	}
}

func TestTheTimelineDecidesWhatStillHolds(t *testing.T) {
	const rebuilt = "rebuilt"
	path := func(f *fixture, time string) string { return filepath.Join(f.Dir, hudi.MetaDir, time+".commit") }
	for name, c := range map[string]struct {
		happen func(f *fixture, before, own string, slow func() string)
		want   string // the unread partitions
	}{
		"nothing":                            {func(*fixture, string, string, func() string) {}, ""},
		"a commit":                           {func(f *fixture, _, _ string, _ func() string) { f.Commit("new") }, "new"},
		"a commit out of order":              {func(_ *fixture, _, _ string, slow func() string) { slow() }, "slow"},
		"archiving":                          {func(f *fixture, before, _ string, _ func() string) { f.Forget(before) }, ""},
		"archiving of a commit out of order": {func(f *fixture, _, own string, slow func() string) { slow(); f.Forget(own) }, rebuilt},
		"archiving past it":                  {func(f *fixture, _, _ string, _ func() string) { f.Forget(f.Commit("new")) }, rebuilt},
		"a restore":                          {func(f *fixture, _, own string, _ func() string) { check(t, os.Remove(path(f, own))) }, rebuilt},
		"an earlier commit undone":           {func(f *fixture, before, _ string, _ func() string) { check(t, os.Remove(path(f, before))) }, rebuilt},
		"a commit still blank":               {func(f *fixture, _, _ string, _ func() string) { check(t, os.Truncate(path(f, f.Commit("new")), 0)) }, rebuilt},
		"another scope":                      {func(f *fixture, _, _ string, _ func() string) { f.scope.Global = false }, rebuilt},
		"another table with the same times": {func(f *fixture, before, own string, _ func() string) {
			body, err := os.ReadFile(path(f, before))
			check(t, errors.Join(err, os.WriteFile(path(f, own), body, 0o666)))
		}, rebuilt},
	} {
		f, id := newFixture(t, true, 1<<20), hudi.GroupID{Partition: "own", FileID: "f"}
		before, slow, x := f.Commit("before"), f.Begin("slow"), f.open()
		x.Track(id)
		x.SetComplete()
		c.happen(f, before, f.save(x, "own"), slow)
		x = f.open()
		unread, known := x.Unread()
		got := strings.Join(unread, " ")
		if !known && x.Group(id) == nil {
			got = rebuilt
		}
		if got != c.want {
			t.Errorf("after %s: %q, want %q", name, got, c.want)
		}
	}
}

func TestAWriterWhoseRunIsGoneLeavesTheOthersIndex(t *testing.T) {
	f, id := newFixture(t, true, 1), hudi.GroupID{FileID: "f"}
	first := f.open()
	check(t, first.Set(first.Track(id), vector("x"), Live))
	f.save(first)
	second := f.open()
	check(t, second.Set(second.Group(id), vector(numbered(100)...), Live))
	f.save(second)
	f.save(first)
	if got, err := find(t, f.open(), "", "x", "a:1,b:1"); err != nil || !slices.Equal(got, []string{"f1", "f1"}) {
		t.Errorf("the keys are in %q, %v", got, err)
	}
}

// FuzzBlock gives arbitrary entries a good checksum.
func FuzzBlock(f *testing.F) {
	f.Add([]byte("\x03\x01\x00k"))
	f.Add([]byte("\x02\x80\x80\xff\xff"))
	f.Fuzz(func(t *testing.T, entries []byte) {
		x, r := New(nil, Scope{}, nil, spill.Budget{Bytes: 1 << 20}), &run{}
		defer x.Close()
		x.Track(hudi.GroupID{})
		r.data = binary.LittleEndian.AppendUint32(slices.Clone(entries), r.checksum(0, entries))
		r.data = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(r.data, 0), uint64(len(r.data)))
		r.Size, x.runs = int64(len(r.data)), []*run{r}
		_, _ = x.Find(Keys{"", vector("k")})
		if err := x.merge(0); err != nil && !errors.Is(err, ErrUnusable) {
			t.Fatal(err)
		}
	})
}
