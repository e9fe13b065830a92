// Package index finds the file groups that hold a record key.
//
// The index is a cache of the table's key columns, filled and dropped a file group at a time. It is
// stored with the table, so that a new writer need not read them, but nothing is lost with it:
//
//   - It names the commits that it reflects. [Index.Advance] drops the groups whose keys later commits
//     may have changed, and everything if the timeline cannot tell which those are.
//   - It holds keys whole, so two are never confused.
//   - Each byte that is read has a checksum. What is missing or damaged gives [ErrUnusable].
//
// Keys lie in a few immutable runs, of which a later one overrides an earlier.
package index

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/spill"
	"github.com/skep-lake/skep/internal/storage"
)

// ErrUnusable says that the index must be reset, and filled again from the table.
var ErrUnusable = errors.New("the index is unusable")

// State is what a file group has of a key.
type State uint8

// The states.
const (
	Live State = iota + 1
	// Deleted is a key that is still in the base file, where Hudi's bloom index finds it.
	Deleted
	Gone
)

// Group is a file group whose keys are in the index.
type Group struct {
	hudi.GroupID
	// HasDeleted says that some key has been in that state.
	HasDeleted bool
	// Number stands for it in entries. A group that is read again gets a new one, which voids the old.
	Number uint64
	// Entries counts those that it has been given.
	Entries int64
}

// Index holds the keys of some file groups. Track and Set may be called concurrently, and so may Find.
type Index struct {
	Scope
	files  storage.FS
	fields []string
	labels labels
	budget spill.Budget

	seen    *hudi.Timeline // the writes that it reflects; nil before Advance
	anchor  anchor         // the last commit of a writer that has used it
	unsaved int            // our commits since it was saved
	saved   bool           // by us, since it was last loaded or reset

	// If complete, each group of the table is in the index or in an unread partition.
	complete bool
	unread   map[string]bool

	mu       sync.Mutex
	groups   map[hudi.GroupID]*Group
	byNumber map[uint64]*Group
	numbers  uint64 // given out so far
	runs     []*run // oldest first
	fresh    memtable
	// deadSince is when the runs began to hold keys that may have left the table; zero if they hold none.
	deadSince time.Time
}

// New returns the index of the table at the root of files, whose keys are made of some fields. It reads
// nothing, and must be closed.
func New(files storage.FS, scope Scope, fields []string, budget spill.Budget) *Index {
	x := &Index{Scope: scope, files: files, fields: fields, labels: newLabels(fields), budget: budget}
	x.Reset()
	return x
}

// Reset drops all groups.
func (x *Index) Reset() {
	for _, r := range x.runs {
		r.free()
	}
	x.runs, x.fresh, x.numbers, x.complete, x.unsaved, x.saved = nil, memtable{}, 0, false, 0, false
	x.groups, x.byNumber, x.unread, x.deadSince = map[hudi.GroupID]*Group{}, map[uint64]*Group{}, map[string]bool{}, time.Time{}
}

// Close gives the memory back. A later Advance starts from what is stored.
func (x *Index) Close() {
	x.Reset()
	x.seen = nil
}

// Group returns a file group, or nil if it is not in the index.
func (x *Index) Group(id hudi.GroupID) *Group { return x.groups[id] }

// Groups yields the file groups that are in the index.
func (x *Index) Groups() iter.Seq[hudi.GroupID] { return maps.Keys(x.groups) }

// Unread returns the partitions that may have groups which the index lacks, if it knows them.
func (x *Index) Unread() (partitions []string, known bool) {
	return slices.Collect(maps.Keys(x.unread)), x.complete
}

// SetComplete says that all groups of the table are in the index.
func (x *Index) SetComplete() {
	x.complete = true
	clear(x.unread)
}

// Track adds a file group, with no keys so far.
func (x *Index) Track(id hudi.GroupID) *Group {
	x.mu.Lock()
	defer x.mu.Unlock()
	g := &Group{GroupID: id, Number: x.numbers}
	x.groups[id], x.byNumber[g.Number], x.numbers = g, g, x.numbers+1
	return g
}

// Forget says that a file group's keys are not known. Its entries go when their run is next merged.
func (x *Index) Forget(id hudi.GroupID) {
	if x.drop(id); x.complete {
		x.unread[id.Partition] = true
	}
}

func (x *Index) drop(id hudi.GroupID) {
	if g := x.groups[id]; g != nil {
		delete(x.byNumber, g.Number)
		delete(x.groups, id)
		x.noteDead()
	}
}

var spareKeys = sync.Pool{New: func() any { return new(packedKeys) }}

func (x *Index) pack(partition string, keys *batch.Vector) *packedKeys {
	packed := spareKeys.Get().(*packedKeys)
	packed.fill(x.labels, x.salt(partition), keys)
	return packed
}

// Set gives keys a state in a group.
func (x *Index) Set(g *Group, keys *batch.Vector, state State) error {
	packed := x.pack(g.Partition, keys)
	defer spareKeys.Put(packed)
	x.mu.Lock()
	defer x.mu.Unlock()
	g.HasDeleted = g.HasDeleted || state == Deleted
	if g.Entries += int64(len(packed.places)); state == Gone {
		x.noteDead()
	}
	if x.fresh.add(packed, g.Number, state); x.fresh.size < min(x.budget.Bytes/2, maxMemtable) {
		return nil
	}
	return x.merge(len(x.runs))
}

// Keys are some keys of one partition.
type Keys struct {
	Partition string
	Keys      *batch.Vector
}

// Fetch reads what Find needs for some keys.
func (x *Index) Fetch(ctx context.Context, wanted []Keys) error {
	if err := x.settle(ctx); err != nil {
		return err
	}
	count := 0
	for _, w := range wanted {
		count += w.Keys.Len()
	}
	places := sync.OnceValue(func() (all []uint32) {
		for _, w := range wanted {
			packed := x.pack(w.Partition, w.Keys)
			all = append(all, packed.places...)
			spareKeys.Put(packed)
		}
		return all
	})
	var reads errgroup.Group
	budget := x.spare()
	for _, r := range x.runs {
		switch share := budget; {
		case r.data != nil:
		case r.isWorthLoading(x.files, count, share):
			reads.Go(func() error { return r.load(ctx, x.files, share) })
			budget.Bytes -= heldOf(r.Size, share)
		default:
			reads.Go(func() error { return r.fetch(ctx, x.files, places()) })
		}
	}
	return reads.Wait()
}

// spare returns what the runs leave of the budget.
func (x *Index) spare() spill.Budget {
	budget := x.budget
	for _, r := range x.runs {
		budget.Bytes -= r.held
	}
	return budget
}

// Match is a group that has a key, which only plain inserts leave live in more than one.
type Match struct {
	*Group
	State State
}

// Found is the matches of some keys. The zero value has none for any.
type Found struct {
	matches []Match
	starts  []int
}

// Of returns the matches of the key in a row.
func (f Found) Of(row int) []Match {
	if len(f.matches) == 0 {
		return nil
	}
	return f.matches[f.starts[row]:f.starts[row+1]]
}

// Find looks up keys that have been fetched.
func (x *Index) Find(wanted Keys) (found Found, err error) {
	const ahead = 64
	if len(x.runs) == 0 {
		return found, nil
	}
	packed := x.pack(wanted.Partition, wanted.Keys)
	defer spareKeys.Put(packed)
	found = Found{make([]Match, 0, len(packed.places)), make([]int, 1, len(packed.places)+1)}
	var matches []Match
	for row, place := range packed.places {
		matches = matches[:0]
		for _, r := range x.runs {
			if row%ahead == 0 {
				r.warm(packed.places[row:min(row+ahead, len(packed.places))])
			}
			if matches, err = x.match(matches, r, place, packed.at(row), wanted.Partition); err != nil {
				return Found{}, err
			}
		}
		found.matches = append(found.matches, slices.DeleteFunc(matches, func(m Match) bool { return m.State == Gone })...)
		found.starts = append(found.starts, len(found.matches))
	}
	return found, nil
}

// match lets the entries that a run has for a key override those of earlier runs.
func (x *Index) match(matches []Match, r *run, place uint32, key []byte, partition string) ([]Match, error) {
	block, err := r.block(r.blockOf(place))
	for err == nil && len(block) > 0 {
		var e entry
		if e, block = cutEntry(block); e == nil {
			return nil, r.damaged()
		}
		if e[len(e)-1] != key[len(key)-1] || !bytes.HasSuffix(e, key) {
			continue
		}
		number, state, stored := e.parts()
		if g := x.byNumber[number]; g != nil && len(stored) == len(key) && (x.Global || g.Partition == partition) {
			matches = append(slices.DeleteFunc(matches, func(m Match) bool { return m.Group == g }), Match{g, state})
		}
	}
	return matches, err
}
