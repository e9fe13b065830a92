package reader

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/options"
)

// Earliest is the Query.From that takes in all of a table.
const Earliest = "earliest"

// KindColumn leads the rows of a query for Changes, and holds "+I", "-U", "+U" or "-D".
const KindColumn = "_kind"

// DefaultCheckInterval is how often a stream looks for new commits unless told.
const DefaultCheckInterval = time.Second

// Query says which rows to read. Its zero value asks for all rows as they are now.
//
// A time is an instant as "yyyyMMddHHmmssSSS" or "yyyyMMddHHmmss", or else "2027-01-02 15:04:05.000" or
// its start, all in the zone of the table's timeline; or RFC 3339 with a zone.
type Query struct {
	// Columns are returned in this order. The default is all but the _hoodie_ meta columns.
	Columns []string
	// Where is a condition in SQL, such as "city = 'Oslo' AND age BETWEEN 18 AND 30".
	Where string
	// Limit, if above 0, is the most rows to return.
	Limit int64
	// ReadOptimized leaves out log files, as a table opened by its read-optimized name always does.
	ReadOptimized bool

	// To alone reads the table as it was at that time.
	To string
	// From, a time or Earliest, reads only the rows that commits from it up to To wrote, in their
	// version at To. Both ends are included.
	From string
	// Follow goes on to each later commit as it completes. Without From or Resume it starts at the latest.
	Follow bool
	// Resume reads what has been committed since the Plan.Position of an earlier query. It overrides From.
	Resume Position
	// Changes returns each commit's changes with their KindColumn, the old rows of updates and deletes
	// too. Without it a deleted row is simply absent.
	Changes bool

	// CheckInterval is how often Follow looks for new commits.
	CheckInterval time.Duration
	// Workers bounds the file slices read at once. The default suits the cores and the files' sizes.
	Workers int

	// choose, if set, picks the columns.
	choose func(all schema.Schema) (schema.Schema, error)
}

// Parse sets options from their names in Hudi's Flink connector, which docs/reading.md lists, and returns
// the query that they ask for. Those that describe the table, such as table.type, must turn out true when
// it is opened. An unknown name is an error that gives the nearest known one.
func (o *Options) Parse(named map[string]string) (Query, error) {
	var q Query
	var connector bool
	alwaysSo := func(names ...string) options.Option {
		return options.Func(func(value string) error {
			if !strings.EqualFold(value, "true") {
				return errors.New("a stream never repeats the rows that compaction or clustering moved")
			}
			return nil
		}, names...)
	}
	err := options.Parse(named, append(options.Storage(&o.Storage),
		options.Enum(&connector, map[string]bool{"hudi": true}, "connector"),
		options.String(&q.From, "read.start-commit", "read.streaming.start-commit"),
		options.String(&q.To, "read.end-commit"),
		options.Bool(&q.Follow, "read.streaming.enabled"),
		options.Int(&q.CheckInterval, 1, time.Second, "read.streaming.check-interval"),
		options.Int(&q.Workers, 1, 1, "read.tasks"),
		options.Bool(&q.Changes, "changelog.enabled"),
		options.Enum(&q.ReadOptimized, map[string]bool{"snapshot": false, "read_optimized": true}, "hoodie.datasource.query.type"),
		alwaysSo("read.streaming.skip_compaction"), alwaysSo("read.streaming.skip_clustering"),
		options.String(&o.claims.path, "path"),
		options.String(&o.claims.tableType, "table.type"),
		options.String(&o.claims.key, "hoodie.datasource.write.recordkey.field"),
		options.String(&o.claims.precombine, "precombine.field", "write.precombine.field"),
	)...)
	if err == nil {
		err = q.Validate()
	}
	return q, err
}

// Validate refuses a query that is wrong whatever the table.
func (q Query) Validate() error {
	if q.Limit < 0 || q.Workers < 0 || q.CheckInterval < 0 {
		return errors.New("the limit, the number of workers and the check interval cannot be negative")
	}
	if q.Follow && q.To != "" {
		return errors.New("a stream has no end time")
	}
	if _, err := q.Resume.parse(); err != nil {
		return err
	}
	_, _, err := q.instants(&hudi.Config{Zone: time.UTC})
	return err
}

// instants returns From and To as instant times. Earliest stays as it is.
func (q Query) instants(c *hudi.Config) (from, to string, err error) {
	if from = strings.ToLower(q.From); from != "" && from != Earliest {
		if from, err = instantOf(q.From, c, "000"); err != nil {
			return "", "", fmt.Errorf("start time: %w", err)
		}
	}
	if q.To != "" {
		if to, err = instantOf(q.To, c, "999"); err != nil {
			return "", "", fmt.Errorf("end time: %w", err)
		}
	}
	// A time with a zone and one without can be compared only in the table's zone.
	if to != "" && from != Earliest && from > to && (c.Name != "" || hasZone.MatchString(q.From) == hasZone.MatchString(q.To)) {
		return "", "", fmt.Errorf("the start time %s is after the end time %s", q.From, q.To)
	}
	return from, to, nil
}

var (
	instantForm = regexp.MustCompile(`^\d{14}(\d{3})?$`)
	hasZone     = regexp.MustCompile(`(Z|[-+]\d\d:\d\d)$`)
)

// instantOf gives a time that names a whole second the given milliseconds.
func instantOf(text string, c *hudi.Config, millis string) (string, error) {
	const seconds = len("yyyyMMddHHmmss")
	instant := text
	if instantForm.MatchString(text) {
		if _, err := c.ParseTime(text); err != nil {
			return "", err
		}
	} else {
		v := batch.NewVector(schema.Type{Kind: schema.Timestamp, Precision: schema.MaxTimePrecision})
		if v.Parse(text) != nil {
			return "", fmt.Errorf("%.40q is not a time such as 20270102150405, 20270102150405123 or 2027-01-02 15:04:05", text)
		}
		if !hasZone.MatchString(text) {
			c = &hudi.Config{Zone: time.UTC} // the digits stay as they are
		}
		if instant = c.FormatTime(v.Time(0)); !strings.Contains(text, ".") {
			instant = instant[:seconds]
		}
	}
	if len(instant) == seconds {
		instant += millis
	}
	return instant, nil
}

// columns returns the columns that the query returns of a table.
func (q Query) columns(table schema.Schema) (schema.Schema, error) {
	var chosen schema.Schema
	all := hudi.WithMetaColumns(table, true)
	if q.Changes {
		if table.Index(KindColumn) >= 0 {
			return nil, fmt.Errorf("the table has its own column %s: %w", KindColumn, errors.ErrUnsupported)
		}
		chosen = schema.Schema{{Name: KindColumn, Type: schema.Type{Kind: schema.String}}}
		all = append(all, chosen...)
	}
	switch {
	case len(table) == 0: // nothing has been written yet
		return chosen, nil
	case q.choose != nil:
		return q.choose(all)
	case len(q.Columns) == 0:
		return append(chosen, table...), nil
	}
	var named schema.Schema
	for _, name := range q.Columns {
		i := all.Index(name)
		if i < 0 {
			return nil, fmt.Errorf("there is no column %q; the nearest is %q", name, options.Nearest(name, all.Names()))
		}
		if named.Index(all[i].Name) >= 0 {
			return nil, fmt.Errorf("column %s is named twice", name)
		}
		named = append(named, all[i])
	}
	if named.Index(KindColumn) >= 0 {
		return named, nil
	}
	return append(chosen, named...), nil
}
