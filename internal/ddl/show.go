package ddl

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/skep-lake/skep/catalog"
)

const definitionColumn = "createtab_stmt"

func (p *parser) show() Statement {
	switch {
	case p.acceptAny("DATABASES", "SCHEMAS"):
		matches := p.pattern()
		return func(ctx context.Context, s *Session) (*Result, error) {
			names, err := s.Catalog.DatabaseNames(ctx)
			return list("database_name", slices.DeleteFunc(names, func(name string) bool { return !matches(name) })), err
		}
	case p.accept("EXTENSIONS"):
		return func(context.Context, *Session) (*Result, error) { return list("extension", []string{ifUnchanged}), nil }
	case p.accept("TABLES"):
		return p.showTables(false)
	case p.accept("VIEWS"):
		return p.showTables(true)
	case p.accept("PARTITIONS"):
		return p.showPartitions()
	case p.accept("TBLPROPERTIES"):
		return p.showProperties()
	case p.acceptAny("COLUMNS FROM", "COLUMNS IN"):
		name := p.tableName()
		name.Database = cmp.Or(p.inDatabase(), name.Database)
		return onTable(name, func(_ context.Context, _ *Session, table *catalog.Table) (*Result, error) {
			result := &Result{Columns: []string{"field"}}
			for _, column := range AllColumns(table) {
				result.Add(column.Name)
			}
			return result, nil
		})
	case p.accept("CREATE TABLE"):
		return onTable(p.tableName(), func(_ context.Context, _ *Session, table *catalog.Table) (*Result, error) {
			return list(definitionColumn, []string{CreateTable(table, false)}), nil
		})
	}
	p.expected("DATABASES, TABLES, VIEWS, PARTITIONS, TBLPROPERTIES, COLUMNS FROM or CREATE TABLE")
	return nil
}

func (p *parser) inDatabase() string {
	if p.acceptAny("IN", "FROM") {
		return p.name()
	}
	return ""
}

func (p *parser) pattern() func(name string) bool {
	if p.accept("LIKE") || p.token.kind == literal {
		start := p.token.start
		matches, err := Like(p.text())
		if err != nil {
			p.failAt(start, "%v", err)
		}
		return matches
	}
	return func(string) bool { return true }
}

func (p *parser) showTables(viewsOnly bool) Statement {
	database, matches := p.inDatabase(), p.pattern()
	return func(ctx context.Context, s *Session) (*Result, error) {
		db, err := s.Catalog.Database(ctx, cmp.Or(database, s.database()))
		if err != nil {
			return nil, err
		}
		names, err := s.tableNames(ctx, db.Name, viewsOnly)
		return list("tab_name", slices.DeleteFunc(names, func(name string) bool { return !matches(name) })), err
	}
}

func (s *Session) tableNames(ctx context.Context, database string, viewsOnly bool) (names []string, err error) {
	if !viewsOnly {
		return s.Catalog.TableNames(ctx, database)
	}
	tables, err := s.Catalog.TableSummaries(ctx, database)
	for _, table := range tables {
		if table.Type == catalog.VirtualView {
			names = append(names, table.Name)
		}
	}
	return names, err
}

func (p *parser) showPartitions() Statement {
	name := p.tableName()
	var covering spec
	if p.at("PARTITION") {
		covering = p.coveringSpec()
	}
	return onTable(name, func(ctx context.Context, s *Session, table *catalog.Table) (*Result, error) {
		names, exact, err := (&selector{session: s, table: table}).names(ctx, covering)
		if err == nil && exact {
			var found []*catalog.Partition
			found, err = s.Catalog.PartitionsByNames(ctx, table.TableName(), names)
			names = names[:len(found)]
		}
		return list("partition", names), err
	})
}

func (p *parser) showProperties() Statement {
	name := p.tableName()
	var only []string
	if p.at("(") {
		only = parenthesized(p, p.text)
	}
	return onTable(name, func(_ context.Context, _ *Session, table *catalog.Table) (*Result, error) {
		result := &Result{Columns: []string{"prpt_name", "prpt_value"}}
		for _, key := range slices.Sorted(maps.Keys(table.Parameters)) {
			if only == nil || slices.Contains(only, key) {
				result.Add(key, table.Parameters[key])
			}
		}
		return result, nil
	})
}

func (p *parser) describe() Statement {
	if p.acceptAny("DATABASE", "SCHEMA") {
		p.accept("EXTENDED")
		return describeDatabase(p.name())
	}
	p.accept("TABLE")
	detailed := p.acceptAny("EXTENDED", "FORMATTED")
	name, exact := p.tableName(), p.optionalSpec()
	return onTable(name, func(ctx context.Context, s *Session, table *catalog.Table) (*Result, error) {
		r := &Result{Columns: []string{"col_name", "data_type", "comment"}}
		var partition *catalog.Partition
		if exact != nil {
			found, err := s.partitions(ctx, table, []spec{exact})
			if err != nil {
				return nil, err
			}
			partition, table.Storage = found[0], found[0].Storage
		}
		if detailed {
			r.addColumns(table.Storage.Columns)
		} else {
			r.addColumns(AllColumns(table))
		}
		if len(table.PartitionKeys) > 0 {
			r.addHeading("Partition Information")
			r.Add("# col_name", "data_type", "comment")
			r.addColumns(table.PartitionKeys)
		}
		if detailed {
			r.addDetails(table, partition)
		}
		return r, nil
	})
}

func describeDatabase(name string) Statement {
	return func(ctx context.Context, s *Session) (*Result, error) {
		db, err := s.Catalog.Database(ctx, name)
		if err != nil {
			return nil, err
		}
		r := &Result{Columns: []string{"db_name", "comment", "location", "owner_name", "owner_type", "parameters"}}
		r.Add(db.Name, db.Description, db.Location, db.Owner, principalNames[db.OwnerType], propertyList(db.Parameters, " "))
		return r, nil
	}
}

func (r *Result) addHeading(text string) {
	r.Add()
	r.Add("# " + text)
}

func (r *Result) addColumns(columns []catalog.Column) {
	for _, column := range columns {
		r.Add(column.Name, column.Type, column.Comment)
	}
}

func (r *Result) addParameters(label string, parameters map[string]string) {
	r.Add(label)
	for _, key := range slices.Sorted(maps.Keys(parameters)) {
		r.Add("", key, parameters[key])
	}
}

// addDetails uses Hive's labels, which tools look for.
func (r *Result) addDetails(table *catalog.Table, partition *catalog.Partition) {
	storage := table.Storage
	if partition == nil {
		r.addHeading("Detailed Table Information")
		r.Add("Database:", table.Database)
		r.Add("Owner:", table.Owner)
		r.Add("CreateTime:", time.Unix(int64(table.CreateTime), 0).UTC().Format(time.UnixDate))
		r.Add("Location:", storage.Location)
		r.Add("Table Type:", table.Type)
		r.addParameters("Table Parameters:", table.Parameters)
	} else {
		r.addHeading("Detailed Partition Information")
		r.Add("Partition Value:", fmt.Sprintf("%q", partition.Values))
		r.Add("Database:", table.Database)
		r.Add("Table:", table.Name)
		r.Add("Location:", storage.Location)
		r.addParameters("Partition Parameters:", partition.Parameters)
	}
	r.addHeading("Storage Information")
	r.Add("SerDe Library:", storage.SerDe.Library)
	r.Add("InputFormat:", storage.InputFormat)
	r.Add("OutputFormat:", storage.OutputFormat)
	r.Add("Num Buckets:", strconv.Itoa(int(storage.NumBuckets)))
	r.addParameters("Storage Desc Params:", storage.SerDe.Parameters)
	if table.IsView() {
		r.addHeading("View Information")
		r.Add("View Original Text:", table.ViewOriginalText)
		r.Add("View Expanded Text:", table.ViewExpandedText)
	}
}
