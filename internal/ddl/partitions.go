package ddl

import (
	"context"
	"slices"
	"strings"

	"github.com/skep-lake/skep/catalog"
)

// A spec gives values to partition keys, in any order.
type spec []pair

func (p *parser) spec() spec {
	p.expect("PARTITION")
	return parenthesized(p, func() pair {
		key := p.name()
		p.expect("=")
		return pair{key, p.partitionValue()}
	})
}

// optionalSpec returns nil if no PARTITION comes next.
func (p *parser) optionalSpec() spec {
	if p.at("PARTITION") {
		return p.spec()
	}
	return nil
}

func (p *parser) partitionValue() string {
	start := p.token.start
	switch {
	case p.accept("NULL"):
		return catalog.DefaultPartition
	case p.at("TRUE"), p.at("FALSE"):
		return strings.ToLower(p.next().text)
	case p.acceptAny("DATE", "TIMESTAMP"), p.token.kind == literal:
		value := p.text()
		if value == "" {
			p.failAt(start, "a partition value cannot be empty")
		}
		return value
	}
	var sign string
	if p.accept("-") {
		sign = "-"
	}
	value := sign + p.digits()
	if p.accept(".") {
		value += "." + p.digits()
	}
	return value
}

func (p *parser) digits() string {
	if p.token.kind != word || strings.Trim(p.token.text, "0123456789") != "" {
		p.expected("a string in quotes or a number")
	}
	return p.next().text
}

// values puts the spec in the order of the table's keys, with "" for a key that it leaves out.
func (s spec) values(table *catalog.Table) ([]string, error) {
	if len(table.PartitionKeys) == 0 {
		return nil, catalog.Errorf(catalog.ErrInvalidOperation, "table %s is not partitioned", table.TableName())
	}
	values := make([]string, len(table.PartitionKeys))
	for _, term := range s {
		i := columnIndex(table.PartitionKeys, term.key)
		if i < 0 {
			return nil, catalog.Errorf(catalog.ErrInvalidInput, "%s is not a partition key of %s", term.key, table.TableName())
		}
		if values[i] != "" {
			return nil, catalog.Errorf(catalog.ErrInvalidInput, "the partition key %s is given twice", term.key)
		}
		values[i] = term.value
	}
	return values, nil
}

func (s spec) allValues(table *catalog.Table) ([]string, error) {
	values, err := s.values(table)
	if i := slices.Index(values, ""); i >= 0 {
		return nil, catalog.Errorf(catalog.ErrInvalidInput, "the partition key %s needs a value", table.PartitionKeys[i].Name)
	}
	return values, err
}

// partitionNames returns the names that a spec covers. A full one is not looked up, so it may not exist.
func (s *Session) partitionNames(ctx context.Context, table *catalog.Table, covering spec) ([]string, error) {
	wanted, err := covering.values(table)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(wanted, "") {
		return []string{catalog.PartitionName(table.PartitionKeys, wanted)}, nil
	}
	names, err := s.Catalog.PartitionNames(ctx, table.TableName())
	return slices.DeleteFunc(names, func(name string) bool {
		_, values, err := catalog.ParsePartitionName(name)
		return err != nil || !slices.EqualFunc(wanted, values, func(want, value string) bool { return want == "" || want == value })
	}), err
}

func (s *Session) partition(ctx context.Context, table *catalog.Table, exact spec) (*catalog.Partition, error) {
	values, err := exact.allValues(table)
	if err != nil {
		return nil, err
	}
	name := catalog.PartitionName(table.PartitionKeys, values)
	found, err := s.Catalog.PartitionsByNames(ctx, table.TableName(), []string{name})
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, catalog.Errorf(catalog.ErrNotFound, "table %s has no partition %s", table.TableName(), name)
	}
	partition := *found[0]
	partition.Storage, partition.Parameters = partition.Storage.Clone(), merged(partition.Parameters, nil)
	return &partition, nil
}

// onTable is a statement about a table that must exist.
func onTable(name catalog.TableName, run func(ctx context.Context, s *Session, table *catalog.Table) (*Result, error)) Statement {
	return func(ctx context.Context, s *Session) (*Result, error) {
		table, err := s.table(ctx, name)
		if err != nil {
			return nil, err
		}
		return run(ctx, s, table)
	}
}

// alterPartitions returns nil if what follows ALTER TABLE is not about partitions.
func (p *parser) alterPartitions(name catalog.TableName) Statement {
	start := p.lexer
	switch {
	case p.accept("ADD") && !p.at("COLUMNS"):
		return p.addPartitions(name)
	case p.accept("RECOVER PARTITIONS"):
		return repair{add: true, apply: true}.statement(name)
	case p.at("PARTITION"):
		exact := p.spec()
		p.expect("SET")
		return editPartitions(name, []spec{exact}, p.storageEdit())
	case p.accept("TOUCH") && p.at("PARTITION"):
		return editPartitions(name, p.specs(), func(*catalog.StorageDescriptor) {})
	}
	p.lexer = start
	return nil
}

// specs reads one or more, with or without commas.
func (p *parser) specs() []spec {
	specs := []spec{p.spec()}
	for p.accept(",") || p.at("PARTITION") {
		specs = append(specs, p.spec())
	}
	return specs
}

func (p *parser) addPartitions(name catalog.TableName) Statement {
	ifNotExists := p.accept("IF NOT EXISTS")
	var specs []spec
	var locations []string
	for len(specs) == 0 || p.accept(",") || p.at("PARTITION") {
		specs, locations = append(specs, p.spec()), append(locations, p.textAfter("LOCATION"))
	}
	return onTable(name, func(ctx context.Context, s *Session, table *catalog.Table) (*Result, error) {
		partitions := make([]*catalog.Partition, len(specs))
		for i, exact := range specs {
			values, err := exact.allValues(table)
			if err != nil {
				return nil, err
			}
			location := locations[i]
			if location != "" && !strings.HasPrefix(location, "/") && !strings.Contains(location, ":/") {
				location = catalog.JoinLocation(table.Location(), location)
			}
			partitions[i] = table.NewPartition(values, location)
		}
		return nil, s.Catalog.AddPartitions(ctx, table.TableName(), partitions, ifNotExists)
	})
}

func (p *parser) dropPartitions(name catalog.TableName, fingerprint string) Statement {
	opts := catalog.DropOptions{IfExists: p.accept("IF EXISTS"), DeleteData: true, ExpectedFingerprint: fingerprint}
	specs := p.specs()
	p.accept("PURGE")
	return onTable(name, func(ctx context.Context, s *Session, table *catalog.Table) (*Result, error) {
		var all []string
		for _, covering := range specs {
			names, err := s.partitionNames(ctx, table, covering)
			if err != nil {
				return nil, err
			}
			if len(names) == 0 && !opts.IfExists {
				return nil, catalog.Errorf(catalog.ErrNotFound, "table %s has no partition with %s=%s", table.TableName(), covering[0].key, covering[0].value)
			}
			all = append(all, names...)
		}
		slices.Sort(all)
		return nil, s.Catalog.DropPartitions(ctx, table.TableName(), slices.Compact(all), opts)
	})
}

func editPartitions(name catalog.TableName, specs []spec, edit func(*catalog.StorageDescriptor)) Statement {
	return onTable(name, func(ctx context.Context, s *Session, table *catalog.Table) (*Result, error) {
		partitions := make([]*catalog.Partition, len(specs))
		for i, exact := range specs {
			partition, err := s.partition(ctx, table, exact)
			if err != nil {
				return nil, err
			}
			delete(partition.Parameters, catalog.ParamLastDDLTime)
			edit(partition.Storage)
			partitions[i] = partition
		}
		return nil, s.Catalog.AlterPartitions(ctx, table.TableName(), partitions)
	})
}
