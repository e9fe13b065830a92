//go:build bench

package bench

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/skep-lake/skep/test/peers"
)

// A survey times a script of features once for each of some sizes, to show what is slow or grows too fast.
type survey struct {
	t      *testing.T
	server *peers.Server
	order  []feature
	times  map[feature][]time.Duration
}

type feature struct{ through, name string }

// runSurvey gives each size a server of its own, and prints a Markdown table.
func runSurvey(t *testing.T, sizes []int, script func(s *survey, size int)) {
	if testing.Short() {
		sizes = sizes[:1]
	}
	s := &survey{times: map[feature][]time.Duration{}}
	header, rule := "| Through | Feature, in ms |", "|---|---|"
	for _, size := range sizes {
		header, rule = fmt.Sprintf("%s %d |", header, size), rule+"--:|"
		t.Run(strconv.Itoa(size), func(t *testing.T) {
			s.t, s.server = t, peers.StartSkep(t)
			script(s, size)
		})
	}
	fmt.Printf("%s\n%s\n", header, rule)
	for _, f := range s.order {
		fmt.Printf("| %s | %s |", f.through, f.name)
		for _, took := range s.times[f] {
			ms, decimals := took.Seconds()*1000, 0
			if ms < 10 {
				decimals = 1
			}
			fmt.Printf(" %.*f |", decimals, ms)
		}
		fmt.Println()
	}
}

func (s *survey) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// once times a step the first time that it runs, so no cache helps it.
func (s *survey) once(through, name string, step func() error) {
	s.t.Helper()
	start := time.Now()
	if err := step(); err != nil {
		s.t.Fatalf("%s, %s: %v", through, name, err)
	}
	f := feature{through, name}
	if s.times[f] = append(s.times[f], time.Since(start)); !slices.Contains(s.order, f) {
		s.order = append(s.order, f)
	}
}

// counted is once for a step that must find so many items.
func (s *survey) counted(through, name string, want int, step func() (int, error)) {
	s.t.Helper()
	s.once(through, name, func() error {
		got, err := step()
		if err == nil && got != want {
			err = fmt.Errorf("found %d, want %d", got, want)
		}
		return err
	})
}

// get times a request with its whole answer.
func (s *survey) get(name, path string) {
	s.t.Helper()
	s.once("HTTP", name, func() error {
		_, err := fetch(s.server.URL + path)
		return err
	})
}

// command times a run of skep with its start, and sends what it prints to a file.
func (s *survey) command(name, output string, args ...string) {
	s.t.Helper()
	out, err := os.Create(output)
	s.check(err)
	defer out.Close()
	cmd := s.server.Command(s.t, args...)
	cmd.Stdout = out
	s.once("CLI", name, func() error { return peers.Measure(s.t, cmd).Err })
}
