// Package watch keeps the Hudi tables under some folders synced, whoever writes them.
package watch

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/panics"
	"github.com/skep-lake/skep/internal/storage"
	"github.com/skep-lake/skep/internal/storage/backend"
	hivesync "github.com/skep-lake/skep/sync"
)

const (
	// DefaultInterval is the time between two looks at a table.
	DefaultInterval = 5 * time.Second
	// repairInterval is the time between two full comparisons, which find what was changed by hand.
	repairInterval = time.Hour
	syncTimeout    = 30 * time.Minute
	// maxSyncs bounds the tables worked on at once. A slow one holds up only its own place.
	maxSyncs = 8
	// After a failure a table rests for a multiple of the time that it took.
	restFactor = 10
	maxRest    = 5 * time.Minute
)

// Config says what to watch.
type Config struct {
	// Roots are URIs or local paths. Storage settings come from the environment.
	Roots    []string
	Interval time.Duration
	Logger   *slog.Logger
}

// A Watcher is also the [prometheus.Collector] of its metrics.
type Watcher struct {
	config Config
	roots  []storage.FS
	syncer *hivesync.Syncer

	mu      sync.Mutex
	running bool
	// searchErrors has an entry for each root that was not searched in full.
	searchErrors map[storage.Location]string
	tables       map[storage.Location]*status
}

// status is guarded by the Watcher's lock.
type status struct {
	root storage.Location
	busy bool
	name string
	// table is as last read, which saves parsing its commits again.
	table               *hudi.Table
	repaired, notBefore time.Time
	// syncedTo is when the newest synced commit completed, and waiting when the oldest unsynced one did.
	syncedTo, waiting time.Time
	err               string
	failures          int
}

// New checks the roots. Nothing happens before Run.
func New(ctx context.Context, c hivesync.Catalog, config Config) (*Watcher, error) {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	if config.Interval <= 0 {
		return nil, fmt.Errorf("the watch interval %s is not positive", config.Interval)
	}
	syncer, err := hivesync.New(hivesync.Options{}, c)
	if err != nil {
		return nil, err
	}
	w := &Watcher{config: config, syncer: syncer}
	for _, uri := range config.Roots {
		root, err := backend.Open(ctx, uri, nil)
		if err != nil {
			return nil, fmt.Errorf("watch: %w", err)
		}
		w.roots = append(w.roots, root)
	}
	return w, nil
}

// Job is the same for replicas that watch the same roots.
func (w *Watcher) Job() string {
	var roots []string
	for _, root := range w.roots {
		roots = append(roots, root.Root().String())
	}
	slices.Sort(roots)
	return fmt.Sprintf("watch %q", roots)
}

// Run watches until ctx ends. It may then be called again.
func (w *Watcher) Run(ctx context.Context) {
	w.reset(true)
	defer w.reset(false)
	var workers sync.WaitGroup
	defer workers.Wait()
	slots := make(chan struct{}, maxSyncs)
	for _, root := range w.roots {
		workers.Go(func() {
			for ctx.Err() == nil {
				for _, location := range w.search(ctx, root) {
					slots <- struct{}{}
					workers.Go(func() {
						defer func() { <-slots }()
						w.visit(ctx, location)
					})
				}
				select {
				case <-ctx.Done():
				case <-time.After(w.config.Interval):
				}
			}
		})
	}
}

func (w *Watcher) reset(running bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running, w.tables, w.searchErrors = running, map[storage.Location]*status{}, map[storage.Location]string{}
}

// search returns the tables under a root that are not being worked on, and marks them busy.
func (w *Watcher) search(ctx context.Context, root storage.FS) (idle []storage.Location) {
	found, err := find(ctx, root)
	w.mu.Lock()
	defer w.mu.Unlock()
	if message := messageOf(err); message != w.searchErrors[root.Root()] && ctx.Err() == nil {
		if w.searchErrors[root.Root()] = message; err != nil {
			w.config.Logger.Error("cannot search for tables", "root", root.Root(), "error", err)
		}
	}
	present := map[storage.Location]bool{}
	for _, location := range found {
		present[location] = true
		if w.tables[location] == nil {
			w.tables[location] = &status{root: root.Root()}
		}
		if s := w.tables[location]; !s.busy && time.Now().After(s.notBefore) {
			s.busy, idle = true, append(idle, location)
		}
	}
	for location, s := range w.tables {
		if err == nil && s.root == root.Root() && !present[location] && !s.busy {
			delete(w.tables, location)
		}
	}
	return idle
}

func find(ctx context.Context, root storage.FS) (_ []storage.Location, err error) {
	defer panics.Catch(&err)
	return hudi.Find(ctx, root)
}

func open(ctx context.Context, location storage.Location) (*hudi.Table, error) {
	t, err := hivesync.OpenTable(ctx, location.String(), nil)
	if err != nil {
		return nil, err
	}
	return hudi.Reveal(t), nil
}

func messageOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// visit works on a copy of the table's status, which nobody else changes while it is busy.
func (w *Watcher) visit(ctx context.Context, location storage.Location) {
	w.mu.Lock()
	s := *w.tables[location]
	w.mu.Unlock()

	start := time.Now()
	err := w.sync(ctx, location, &s)
	if err != nil {
		s.failures++
		s.notBefore = time.Now().Add(min(restFactor*time.Since(start), maxRest))
	}
	if err != nil && err.Error() != s.err && ctx.Err() == nil {
		w.config.Logger.Error("cannot sync", "location", location, "error", err)
	}
	s.busy, s.err = false, messageOf(err)
	w.publish(location, s)
}

func (w *Watcher) publish(location storage.Location, s status) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tables[location] = &s
}

func (w *Watcher) sync(ctx context.Context, location storage.Location, s *status) (err error) {
	defer panics.Catch(&err)
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	if s.table == nil {
		s.table, err = open(ctx, location)
	} else {
		s.table, err = s.table.Reload(ctx)
	}
	if err != nil {
		return err
	}
	s.name = new(hivesync.Options).Name(s.table).String()
	newest := s.noteCommits()
	if !s.syncedTo.IsZero() {
		w.publish(location, *s) // so that a sync that hangs shows as lag
	}
	run, full := w.syncer.Sync, time.Since(s.repaired) >= repairInterval
	if full {
		run = w.syncer.Repair
	}
	plan, err := run(ctx, s.table)
	if err != nil {
		return err
	}
	if s.syncedTo, s.waiting = newest, (time.Time{}); full {
		s.repaired = time.Now()
	}
	if len(plan.Differences) > 0 {
		w.config.Logger.Info("synced", "table", s.name, "changes", plan.String())
	}
	return nil
}

// noteCommits sets how long a commit has been waiting, and returns when the newest one completed.
func (s *status) noteCommits() (newest time.Time) {
	for _, commit := range s.table.Timeline.Commits() {
		completed, err := s.table.Config.ParseTime(s.table.Config.CompletionTime(commit))
		if err != nil {
			continue
		}
		if completed.After(newest) {
			newest = completed
		}
		if completed.After(s.syncedTo) && (s.waiting.IsZero() || completed.Before(s.waiting)) {
			s.waiting = completed
		}
	}
	return newest
}

var (
	tableLabels  = []string{"table", "location"}
	activeDesc   = prometheus.NewDesc("skep_watch_active", "1 on the replica that watches.", nil, nil)
	searchDesc   = prometheus.NewDesc("skep_watch_search_error", "1 while a root cannot be searched in full.", []string{"root", "error"}, nil)
	lagDesc      = prometheus.NewDesc("skep_sync_lag_seconds", "Age of the oldest commit seen and not yet synced, or 0.", tableLabels, nil)
	failuresDesc = prometheus.NewDesc("skep_sync_failures_total", "Syncs of a watched table that failed.", tableLabels, nil)
	errorDesc    = prometheus.NewDesc("skep_sync_error", "1 while a watched table fails to sync.", []string{"table", "location", "error"}, nil)
)

// Describe implements [prometheus.Collector].
func (w *Watcher) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{activeDesc, searchDesc, lagDesc, failuresDesc, errorDesc} {
		out <- desc
	}
}

// Collect implements [prometheus.Collector].
func (w *Watcher) Collect(out chan<- prometheus.Metric) {
	w.mu.Lock()
	defer w.mu.Unlock()
	send := func(desc *prometheus.Desc, kind prometheus.ValueType, value float64, labels ...string) {
		for i := range labels {
			labels[i] = string([]rune(fmt.Sprintf("%.500s", labels[i]))) // labels must be UTF-8, and paths need not be
		}
		out <- prometheus.MustNewConstMetric(desc, kind, value, labels...)
	}
	send(activeDesc, prometheus.GaugeValue, map[bool]float64{true: 1}[w.running])
	for root, message := range w.searchErrors {
		if message != "" {
			send(searchDesc, prometheus.GaugeValue, 1, root.String(), message)
		}
	}
	for location, s := range w.tables {
		var lag time.Duration
		if !s.waiting.IsZero() {
			lag = max(time.Since(s.waiting), 0)
		}
		send(lagDesc, prometheus.GaugeValue, lag.Seconds(), s.name, location.String())
		send(failuresDesc, prometheus.CounterValue, float64(s.failures), s.name, location.String())
		if s.err != "" {
			send(errorDesc, prometheus.GaugeValue, 1, s.name, location.String(), s.err)
		}
	}
}
