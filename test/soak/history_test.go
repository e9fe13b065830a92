//go:build soak

package soak

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/skep-lake/skep/catalog"
)

// A collection, such as the tables of a database, maps names to values. Each value is written only once.
type entries = map[string]string

var valuePattern = regexp.MustCompile(`value\d+_`)

type verb string

const (
	create verb = "create"
	alter  verb = "alter"
	swap   verb = "swap" // alter, if the value is still the expected one
	drop   verb = "drop"
	read   verb = "read"
	// A client holds a lock from the reply that grants it until it first asks to release it.
	acquire verb = "acquire"
	release verb = "release"
)

type outcome string

const (
	done    outcome = "done"
	refused outcome = "refused"
	// An unknown change may take effect at any time after it was sent, or never.
	unknown outcome = "unknown"
)

// An op is one call, as its client saw it.
type op struct {
	collection            string
	verb                  verb
	name, value, expected string
	// A read asks for the names in only, or for all, and finds values unless it is namesOnly.
	only      []string
	namesOnly bool
	found     entries

	outcome    outcome
	start, end time.Duration
}

func (o op) step(state entries) (possible bool, next entries) {
	if o.verb == read {
		return maps.Equal(o.found, o.view(state)), state
	}
	current, exists := state[o.name]
	allowed := exists
	switch o.verb {
	case create, acquire:
		allowed = !exists
	case swap, release:
		allowed = exists && current == o.expected
	}
	if !allowed || o.outcome == refused {
		return o.outcome == unknown || !allowed && o.outcome == refused, state
	}
	next = maps.Clone(state)
	if next[o.name] = o.value; o.verb == drop || o.verb == release {
		delete(next, o.name)
	}
	return true, next
}

func (o op) view(state entries) entries {
	view := entries{}
	for name, value := range state {
		if o.namesOnly {
			value = ""
		}
		if o.only == nil || slices.Contains(o.only, name) {
			view[name] = value
		}
	}
	return view
}

var model = porcupine.Model{
	Init:  func() any { return entries{} },
	Step:  func(state, input, _ any) (bool, any) { return input.(op).step(state.(entries)) },
	Equal: func(a, b any) bool { return maps.Equal(a.(entries), b.(entries)) },
}

// A sighting is an event as a poller got it.
type sighting struct {
	catalog.Event
	at time.Duration
}

type history struct {
	began time.Time

	mu     sync.Mutex
	ops    []op
	events []sighting
}

func (h *history) now() time.Duration { return time.Since(h.began) }

func (h *history) add(o op) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ops = append(h.ops, o)
}

// check returns what is wrong with a history whose events, which follow the id after, go on to its end.
func (h *history) check(after int64) error {
	log, err := readLog(h.events, after)
	if err != nil {
		return err
	}
	acknowledged := map[string]int{}
	for _, o := range h.ops {
		if _, logged := log.written[o.value]; valuePattern.MatchString(o.value) && o.outcome != unknown && logged != (o.outcome == done) {
			return fmt.Errorf("the events disagree with the outcome of %+v", o)
		}
		if o.verb == drop && o.outcome == done {
			if acknowledged[o.name]++; acknowledged[o.name] > log.drops[o.name] {
				return fmt.Errorf("there is no event for %+v", o)
			}
		}
	}
	collections := map[string][]porcupine.Operation{}
	for _, o := range h.ops {
		// A change and its event are one transaction. So an unknown change without one must have had no effect,
		// and any other its effect before the event was seen. This is stricter than leaving them open, and quicker.
		if seen, logged := log.written[o.value]; o.outcome == unknown {
			switch {
			case logged:
				o.outcome, o.end = done, seen
			case o.verb == drop && log.drops[o.name] > acknowledged[o.name]:
				o.end = math.MaxInt64
			default:
				continue
			}
		}
		collections[o.collection] = append(collections[o.collection], porcupine.Operation{Input: o, Call: int64(o.start), Return: int64(o.end)})
	}
	var errs []error
	for name, operations := range collections {
		if result := porcupine.CheckOperationsTimeout(model, operations, patience); result != porcupine.Ok {
			errs = append(errs, fmt.Errorf("the history of %s is not linearizable (%s)%s", name, result, firstImpossible(operations)))
		}
	}
	return errors.Join(errs...)
}

// firstImpossible shows where the longest possible order ends.
func firstImpossible(operations []porcupine.Operation) string {
	_, info := porcupine.CheckOperationsVerbose(model, operations, patience)
	orders := slices.Concat(info.PartialLinearizations()...)
	if len(orders) == 0 {
		return ""
	}
	longest := slices.MaxFunc(orders, func(a, b []int) int { return len(a) - len(b) })
	var text strings.Builder
	for _, i := range longest[max(0, len(longest)-5):] {
		fmt.Fprintf(&text, "\n  after %+v", operations[i].Input)
	}
	for i, o := range operations {
		if !slices.Contains(longest, i) {
			fmt.Fprintf(&text, "\n  nothing explains %+v", o.Input)
			break
		}
	}
	return text.String()
}

type eventLog struct {
	// written has the time at which each value was first seen, and drops a count for each name.
	written map[string]time.Duration
	drops   map[string]int
}

func readLog(events []sighting, after int64) (eventLog, error) {
	log := eventLog{map[string]time.Duration{}, map[string]int{}}
	for i, e := range events {
		if want := after + int64(i) + 1; e.ID != want {
			return log, fmt.Errorf("the poller got event %d in place of %d", e.ID, want)
		}
		if strings.HasPrefix(e.Type, "DROP_") {
			log.drops[namePattern.FindString(e.Message)]++
			continue
		}
		before := len(log.written)
		for _, value := range valuePattern.FindAllString(e.Message, -1) {
			if _, seen := log.written[value]; !seen {
				log.written[value] = e.at
			}
		}
		if added := len(log.written) - before; added != 1 {
			return log, fmt.Errorf("event %d has %d new values, so a change was repeated or is missing: %s", e.ID, added, e.Message)
		}
	}
	return log, nil
}

func TestCheckerFindsFaults(t *testing.T) {
	const a, b, name = "value1_", "value2_", "tables_0_0"
	write := func(v verb, value string, result outcome) op {
		return op{verb: v, name: name, value: value, outcome: result}
	}
	sees := func(value string) op { return op{verb: read, found: entries{name: value}, outcome: done} }
	holds := op{verb: acquire, name: "lock", value: "17", outcome: done}
	made, changed := write(create, a, done), write(alter, b, done)
	for about, c := range map[string]struct {
		ops []op
		// events are the values in the log, with "" for a skipped one.
		events []string
		want   string
	}{
		"all well":           {[]op{made, sees(a), changed, sees(b)}, []string{a, b}, "<nil>"},
		"late unknown":       {[]op{made, write(alter, b, unknown), sees(a), sees(b)}, []string{a, b}, "<nil>"},
		"failed unknown":     {[]op{made, write(alter, b, unknown), sees(a)}, []string{a}, "<nil>"},
		"stale read":         {[]op{made, changed, sees(a)}, []string{a, b}, "not linearizable"},
		"stale list":         {[]op{made, {verb: read, namesOnly: true, outcome: done}}, []string{a}, "not linearizable"},
		"unknown undone":     {[]op{made, write(alter, b, unknown), sees(b), sees(a)}, []string{a, b}, "not linearizable"},
		"change unlogged":    {[]op{made, write(alter, b, unknown), sees(b)}, []string{a}, "not linearizable"},
		"swap of another":    {[]op{made, write(swap, b, done)}, []string{a, b}, "not linearizable"},
		"refused for naught": {[]op{made, write(alter, b, refused)}, []string{a}, "not linearizable"},
		"two holders":        {[]op{holds, holds}, nil, "not linearizable"},
		"lost change":        {[]op{made, changed}, []string{a}, "events disagree"},
		"lost drop":          {[]op{made, write(drop, "", done)}, []string{a}, "no event"},
		"repeated change":    {[]op{made}, []string{a, a}, "repeated"},
		"skipped event":      {[]op{made, changed}, []string{a, "", b}, "event 3 in place of 2"},
	} {
		var h history
		for i, o := range c.ops {
			o.start, o.end = time.Duration(2*i), time.Duration(2*i+1)
			h.add(o)
		}
		for i, value := range c.events {
			if value != "" {
				h.events = append(h.events, sighting{catalog.Event{ID: int64(i + 1), Message: value}, time.Hour})
			}
		}
		if err := h.check(0); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", about, err, c.want)
		}
	}
}
