package hivesync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/schema"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/storage"
)

// A target is a name under which one view of a table is registered.
type target struct {
	name          catalog.TableName
	readOptimized bool
}

// An entry is what the catalog has under a target's name, and what it should have.
type entry struct {
	target
	// current is nil if there is none. It is as the catalog sent it, for its fingerprint.
	current *catalog.Table
	wanted  *catalog.Table
	values  extraction
	// since is where the partitions are compared from. The zero value means in full.
	since checkpoint

	// definition lists the differences that altering or creating the entry removes, and others the rest.
	definition, others []Difference
	add, change, drop  []*catalog.Partition
	// droppedPaths are the directories of drop.
	droppedPaths []string
}

func (e *entry) differs(kind Kind, subject, detail string) {
	e.others = append(e.others, Difference{e.name, kind, subject, detail})
}

// A comparison is one attempt at a sync.
type comparison struct {
	*Syncer
	catalog    Catalog
	table      *hudi.Table
	entries    []*entry
	noDatabase bool
	// changelog says that the data files have the operation column.
	changelog bool

	// started is before the entries were read.
	started time.Time
	// finished are the leases under which earlier attempts dropped partitions, and lease is this one's.
	finished []lease
	lease    lease
	// overtookADrop says that a checkpoint was moved while another sync had announced a drop.
	overtookADrop bool
}

var notInName = regexp.MustCompile(`\W`)

// Name returns the name that a table is registered under, before any suffix.
func (o *Options) Name(table Table) catalog.TableName {
	t := hudi.Reveal(table)
	own := catalog.TableName{Database: cmp.Or(t.Config.Database, catalog.DefaultDatabase), Table: t.Config.Name}
	parent, folder := path.Split(t.FS.Root().Path)
	if database, inWarehouse := strings.CutSuffix(path.Base(parent), ".db"); inWarehouse {
		own = catalog.TableName{Database: database, Table: folder}
	}
	own.Database, own.Table = notInName.ReplaceAllString(own.Database, "_"), notInName.ReplaceAllString(cmp.Or(own.Table, folder), "_")
	return o.nameOr(own)
}

func (o *Options) nameOr(fallback catalog.TableName) catalog.TableName {
	return catalog.TableName{Database: cmp.Or(o.Database, fallback.Database), Table: cmp.Or(o.Table, fallback.Table)}.Fold()
}

// targets takes the entry under the plain name, if there is one, for the choices made before.
func (s *Syncer) targets(t *hudi.Table, name catalog.TableName, plain *catalog.Table) []target {
	if s.only != nil {
		return []target{*s.only}
	}
	strategy, skipSuffix := s.opts.Strategy, false
	if plain != nil {
		skipSuffix = strategy == "" && plain.Setting(serdeReadOptimized) == "true"
		strategy = cmp.Or(strategy, Strategy(plain.Parameters[paramStrategy]))
	}
	if s.opts.SkipROSuffix != nil {
		skipSuffix = *s.opts.SkipROSuffix
	}
	suffixed := func(suffix string) catalog.TableName {
		return catalog.TableName{Database: name.Database, Table: name.Table + suffix}
	}
	switch {
	case t.Config.Type == hudi.CopyOnWrite || strategy == Realtime:
		return []target{{name, false}}
	case strategy == ReadOptimized:
		return []target{{name, true}}
	case skipSuffix:
		return []target{{name, true}, {suffixed("_rt"), false}}
	case s.opts.NoSnapshotName:
		return []target{{suffixed("_ro"), true}, {suffixed("_rt"), false}}
	}
	return []target{{name, false}, {suffixed("_ro"), true}, {suffixed("_rt"), false}}
}

// read fetches the table's entries, and refuses any that belongs to something else.
func (s *Syncer) read(ctx context.Context, t *hudi.Table) (*comparison, error) {
	if strings.Contains(t.FS.Root().Authority, "@") {
		return nil, errors.New("the table's location holds credentials, which must not reach the catalog; give them as options")
	}
	if format := t.Config.Properties[hudi.PropBaseFormat]; format != "" && !strings.EqualFold(format, "PARQUET") {
		return nil, fmt.Errorf("the table at %s has %s base files, and only Parquet tables can be synced", t.FS.Root(), format)
	}
	metastore, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	c := &comparison{Syncer: s, catalog: metastore, table: t, started: time.Now()}
	name := s.opts.Name(t)
	if s.only != nil {
		name = s.only.name
	}
	plain, err := c.lookUp(ctx, name)
	if err != nil {
		return nil, err
	}
	for _, target := range s.targets(t, name, plain) {
		e := &entry{target: target, current: plain}
		if target.name != name {
			e.current, err = c.lookUp(ctx, target.name)
		}
		if err := cmp.Or(target.name.Check(), err, checkOwnership(e.current, t.FS.Root())); err != nil {
			return nil, err
		}
		c.entries = append(c.entries, e)
	}
	if c.model() == nil {
		_, err = metastore.Database(ctx, name.Database)
		if c.noDatabase = errors.Is(err, catalog.ErrNotFound); c.noDatabase && s.opts.NoCreateDatabase {
			return nil, fmt.Errorf("database %s does not exist, and hive_sync.auto_create_db is off", name.Database)
		} else if err != nil && !c.noDatabase {
			return nil, err
		}
	}
	return c, nil
}

func (c *comparison) lookUp(ctx context.Context, name catalog.TableName) (*catalog.Table, error) {
	table, err := c.catalog.Table(ctx, name)
	if errors.Is(err, catalog.ErrNotFound) {
		return nil, nil
	}
	return table, err
}

// model returns an existing entry whose shape new ones should have, or nil.
func (c *comparison) model() *catalog.Table {
	for _, e := range c.entries {
		if e.current != nil {
			return e.current
		}
	}
	return nil
}

func checkOwnership(entry *catalog.Table, root storage.Location) error {
	if entry == nil {
		return nil
	}
	entry = entry.Clone()
	switch {
	case entry.Format() != catalog.FormatHudi:
		return fmt.Errorf("%w: %s is not a Hudi table; choose another name", ErrNameTaken, entry.TableName())
	case !samePlace(baseOf(entry), root):
		return fmt.Errorf("%w: %s is the table at %s, not the one at %s; choose another name, or if the table has moved, ALTER TABLE ... SET LOCATION",
			ErrNameTaken, entry.TableName(), catalog.MaskedLocation(baseOf(entry)), root)
	}
	return nil
}

// baseOf returns an entry's base path as the entry spells it.
func baseOf(entry *catalog.Table) string {
	if strings.HasSuffix(entry.Location(), "__PLACEHOLDER__") { // Spark's, where Hive could not hold the schema
		return entry.Storage.SerDe.Parameters[serdePath]
	}
	return entry.Location()
}

// samePlace sees through links, the spellings of S3, and an HDFS name node that one side leaves out.
func samePlace(text string, place storage.Location) bool {
	other, err := storage.ParseLocation(text)
	if err != nil {
		return false
	}
	if other.Authority == "" || place.Authority == "" {
		other.Authority = place.Authority
	}
	if name, below := place.Rel(other); below && name == "" {
		return true
	}
	a, errA := other.Resolve()
	b, errB := place.Resolve()
	return errA == nil && errB == nil && a == b
}

// compare plans a sync. After a previous attempt, it covers all that one did.
func (s *Syncer) compare(ctx context.Context, t *hudi.Table, full bool, previous *comparison) (*comparison, error) {
	c, err := s.read(ctx, t)
	if err != nil {
		return nil, err
	}
	if previous != nil {
		c.finished, c.changelog = append(slices.Clip(previous.finished), previous.lease), previous.changelog
	} else if model := c.model(); !hasOperationColumn(model) && (full || checkpointOf(model).commit == "") {
		c.changelog = writesOperations(ctx, t)
	}
	if err := c.defineLatest(ctx); err != nil {
		return nil, err
	}
	// An entry that disagrees with t may be newer than t. It cannot be newer than a timeline read after it.
	if previous != nil || full || slices.ContainsFunc(c.entries, c.mayBeAhead) {
		if c.table, err = t.Reload(ctx); err != nil {
			return nil, err
		}
		if err := c.defineLatest(ctx); err != nil {
			return nil, err
		}
	}
	for _, e := range c.entries {
		e.since = checkpointOf(e.wanted)
		if announced := noticeOf(e.wanted); len(announced.leases) > 0 && e.since.commit != "" {
			e.since = announced.since
		}
		if previous != nil {
			if i := slices.Index(previous.names(), e.name); i >= 0 && e.since.commit != "" {
				e.since = previous.entries[i].since
			}
		}
		if full || !e.since.reaches(c.table) {
			e.since = checkpoint{}
		}
	}
	return c, c.comparePartitions(ctx)
}

func (c *comparison) mayBeAhead(e *entry) bool {
	recorded := checkpointOf(e.wanted)
	return e.current != nil && (len(e.definition) > 0 || e.wanted.Parameters[paramDropping] != "" || !recorded.reaches(c.table) || !recorded.knowsCompletion(c.table))
}

func (c *comparison) defineLatest(ctx context.Context) error {
	latest, err := c.table.Schema(ctx, "")
	if err != nil {
		return err
	}
	return c.define(latest.Columns)
}

func (c *comparison) define(columns schema.Schema) error {
	if len(columns) == 0 {
		return fmt.Errorf("the table at %s has no schema until its first commit", c.table.FS.Root())
	}
	for _, e := range c.entries {
		shape, err := newShape(&c.opts, c.table, columns, cmp.Or(e.current, c.model()), c.changelog)
		if err != nil {
			return fmt.Errorf("sync %s: %w", e.name, err)
		}
		e.values = shape.values
		e.wanted = shape.conform(e.target, e.current)
		e.definition = e.differences(e.current)
	}
	return nil
}

func (c *comparison) names() []catalog.TableName {
	names := make([]catalog.TableName, len(c.entries))
	for i, e := range c.entries {
		names[i] = e.name
	}
	return names
}

func (c *comparison) drops() bool {
	return slices.ContainsFunc(c.entries, func(e *entry) bool { return len(e.drop) > 0 })
}

func (c *comparison) missingDatabase() Difference {
	return Difference{Table: c.entries[0].name, Kind: MissingDatabase, Subject: c.entries[0].name.Database}
}

// behind is empty for a new entry, of which it goes without saying.
func (c *comparison) behind(e *entry) []Difference {
	last, synced := checkpointAt(c.table).commit, checkpointOf(e.current).commit
	if e.current == nil || last == synced {
		return nil
	}
	detail := fmt.Sprintf("synced to commit %s, the table is at %s", cmp.Or(synced, "none"), cmp.Or(last, "none"))
	return []Difference{{Table: e.name, Kind: Behind, Detail: detail}}
}

func (c *comparison) plan() *Plan {
	plan := &Plan{Tables: c.names()}
	if c.noDatabase {
		plan.Differences = append(plan.Differences, c.missingDatabase())
	}
	for _, e := range c.entries {
		plan.Differences = slices.Concat(plan.Differences, e.definition, e.others, c.behind(e))
	}
	return plan
}
