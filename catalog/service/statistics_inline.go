package service

import (
	"context"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/store"
)

// TableWithStatistics returns a table with an engine's statistics of the columns that it marks as current.
func (s *Service) TableWithStatistics(ctx context.Context, name catalog.TableName, engine string) (*catalog.Table, error) {
	t, err := s.Table(ctx, name)
	if err != nil {
		return nil, err
	}
	found, err := s.Statistics(ctx, name, store.StatisticsFilter{Partitions: wholeTable, Engine: engine})
	if err == nil {
		t.Statistics, err = currentStatistics(t.TableName(), t.Parameters, found)
	}
	return t, err
}

// PartitionsWithStatistics is TableWithStatistics for those of the named partitions that exist.
func (s *Service) PartitionsWithStatistics(ctx context.Context, table catalog.TableName, names []string, engine string) ([]*catalog.Partition, error) {
	t, err := s.Table(ctx, table)
	if err != nil {
		return nil, err
	}
	partitions, err := s.Partitions(ctx, table, store.Named(names))
	if err != nil {
		return nil, err
	}
	found, err := s.Statistics(ctx, table, store.StatisticsFilter{Partitions: names, Engine: engine})
	byName := map[string][]store.Statistics{}
	for _, row := range found {
		byName[row.Partition] = append(byName[row.Partition], row)
	}
	for _, p := range partitions {
		// The table may have been replaced between the reads.
		if err == nil && len(p.Values) == len(t.PartitionKeys) {
			p.Statistics, err = currentStatistics(t.TableName(), p.Parameters, byName[catalog.PartitionName(t.PartitionKeys, p.Values)])
		}
	}
	return partitions, err
}

// currentStatistics returns nil if the parameters vouch for none of the rows.
func currentStatistics(table catalog.TableName, parameters map[string]string, rows []store.Statistics) (*catalog.Statistics, error) {
	marked := catalog.CurrentColumns(parameters)
	var current []store.Statistics
	for _, row := range rows {
		if marked[row.Column] != "" {
			current = append(current, row)
		}
	}
	return JoinStatistics(table, current)
}

// JoinStatistics puts together rows of one table or partition, and of one engine. None give nil.
func JoinStatistics(table catalog.TableName, rows []store.Statistics) (*catalog.Statistics, error) {
	if len(rows) == 0 {
		return nil, nil
	}
	first := rows[0]
	joined := &catalog.Statistics{Engine: first.Engine, Subject: catalog.StatisticsSubject{
		WholeTable: first.Partition == "", Database: table.Database, Table: table.Table, Partition: first.Partition,
		LastAnalyzed: first.Analyzed, Catalog: catalog.DefaultCatalog,
	}}
	for _, row := range rows {
		column, err := row.Body.Decode()
		if err != nil {
			return nil, err
		}
		joined.Columns = append(joined.Columns, *column)
	}
	return joined, nil
}
