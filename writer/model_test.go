package writer

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/internal/batchtest"
)

var seeds = flag.Uint64("seeds", 2, "how many random histories the model test plays")

// event is a row with its kind. A delete may have no ordering value.
type event struct {
	ID   int64
	Part string
	TS   *int64
	V    string
}

// model is a table as a plain map, to which rows are applied one by one.
type model struct {
	rows            map[string]event
	global, ordered bool
}

func (m *model) keyOf(e event) string {
	if m.global {
		return fmt.Sprint(e.ID)
	}
	return fmt.Sprint(e.ID, e.Part)
}

func (m *model) apply(e event, kind batch.RowKind) {
	stored, found := m.rows[m.keyOf(e)]
	switch {
	case found && m.ordered && e.TS != nil && *e.TS < *stored.TS:
	case kind.Retracts():
		delete(m.rows, m.keyOf(e))
	default:
		m.rows[m.keyOf(e)] = e
	}
}

func (m *model) dropPartition(part string) {
	maps.DeleteFunc(m.rows, func(_ string, e event) bool { return e.Part == part })
}

func (m *model) lines() (lines []string) {
	for _, e := range m.rows {
		lines = append(lines, fmt.Sprintf("%d|%s|%d|%s", e.ID, e.Part, *e.TS, e.V))
	}
	return lines
}

// history plays random commits on a model and, through two writers that come and go, on a table.
type history struct {
	*fixture
	model
	random  *rand.Rand
	writers [2]*Writer
	clock   int64
	past    map[string][]string // by instant
	indexes []map[string][]byte // as they have been stored
}

func (h *history) event() (event, batch.RowKind) {
	h.clock++
	r := h.random
	e := event{ID: r.Int64N(40), Part: string(rune('a' + r.IntN(3))), TS: new(r.Int64N(8)), V: fmt.Sprint("v", h.clock)}
	kind := []batch.RowKind{batch.Insert, batch.Insert, batch.UpdateAfter, batch.UpdateAfter, batch.UpdateBefore, batch.Delete}[r.IntN(6)]
	stored, found := h.rows[h.keyOf(e)]
	switch {
	case !h.opts.Changelog:
		if kind.Retracts() && r.IntN(3) == 0 {
			e.TS = nil
		}
	case found && r.IntN(4) == 0:
		e.TS = new(*stored.TS - 1)
	default:
		// A changelog remembers a delete's ordering value, so only rows that are there get late changes.
		e.TS = new(h.clock)
	}
	return e, kind
}

func (h *history) step() {
	r, t := h.random, h.t
	which := r.IntN(5) / 4
	if h.writers[which] == nil || r.IntN(4) == 0 {
		h.writers[which] = h.open()
	}
	w := h.writers[which]
	var result Result
	index := h.storedIndex()
	if part := string(rune('a' + r.IntN(3))); r.IntN(15) == 0 && slices.ContainsFunc(h.model.lines(), func(l string) bool { return strings.Contains(l, "|"+part+"|") }) {
		h.dropPartition(part)
		result = must(h.open().DropPartitions(t.Context(), "part="+part))(t)
	} else {
		for range 1 + r.IntN(3) {
			events, kinds := make([]event, 1+r.IntN(15)), []batch.RowKind(nil)
			for i := range events {
				e, kind := h.event()
				if i > 0 && kinds[i-1] == batch.UpdateBefore && kind == batch.UpdateAfter && h.opts.Changelog {
					kind = batch.Insert // they are no pair
				}
				h.apply(e, kind)
				events[i], kinds = e, append(kinds, kind)
			}
			check(t, Write(t.Context(), w, events, WithKinds(kinds)))
		}
		result = must(w.Commit(t.Context()))(t)
	}
	h.past[result.Instant] = h.model.lines()
	h.disturb(result.Instant, index)
	if diff := differences(h.model.lines(), h.fixture.lines("")); diff != "" {
		t.Fatalf("after commit %d (-model +table):\n%s", len(h.past), diff)
	}
}

func TestRandomHistoriesAgreeWithAMap(t *testing.T) {
	all := maps.Clone(shapes)
	all["changelog"] = Options{Type: MergeOnRead, Changelog: true}
	all["changelog bucket"] = Options{Type: MergeOnRead, Changelog: true, Index: BucketIndex}
	all["cow by arrival"] = Options{Precombine: NoPrecombine}
	all["mor by arrival"] = Options{Type: MergeOnRead, Precombine: NoPrecombine}
	for name, opts := range all {
		for seed := range *seeds {
			t.Run(fmt.Sprintf("%s seed %d", name, seed), func(t *testing.T) {
				t.Parallel()
				opts := opts
				opts.Schema = batchtest.Schema(t, "id BIGINT, part STRING, ts BIGINT, v STRING")
				if seed%2 == 1 { // everything spills, and no file takes new rows
					opts.BufferMemory, opts.IndexMemory, opts.SmallFileLimit = 1, 1, -1
				}
				h := &history{
					fixture: newFixture(t, opts), random: rand.New(rand.NewPCG(seed, 0)), past: map[string][]string{},
					model: model{rows: map[string]event{}, global: opts.Index == "", ordered: opts.Precombine == ""},
				}
				for range 25 {
					h.step()
				}
				for instant, want := range h.past {
					if diff := differences(want, h.fixture.lines(instant)); diff != "" {
						t.Fatalf("as of %s (-model +table):\n%s", instant, diff)
					}
				}
			})
		}
	}
}
