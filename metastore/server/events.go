package server

import (
	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/service"
	"github.com/skep-lake/skep/catalog/store"
	"github.com/skep-lake/skep/internal/wire"
	"github.com/skep-lake/skep/metastore/internal/api"
)

type eventCountRequest struct {
	After             int64
	Database, Catalog string
	Until, Limit      int64
	Tables            []string
}

type fireEventRequest struct {
	Successful bool
	Data       struct {
		Insert  wire.Encoded[insertData]
		Inserts []insertData
	}
	Database, Table string
	Values          []string
	Catalog         string
}

type insertData struct {
	Replace          bool
	Files, Checksums []string
	Values           []string `thrift:"5"`
}

// decodeInsert also reads Hive 2's form, in which the first field is the files.
func decodeInsert(encoded wire.Encoded[insertData]) (*insertData, error) {
	var old struct{ Files, Checksums []string }
	if err := wire.Decode(string(encoded), &old); err != nil || old.Files != nil {
		return &insertData{Files: old.Files, Checksums: old.Checksums}, err
	}
	return encoded.Decode()
}

func eventMethods() []method {
	return []method{
		returning(api.GetCurrentEventID, func(c *call, _ *api.Void) (api.Response[int64], error) {
			return response(c.store.LastEventID(c.ctx))
		}),
		returning(api.GetNextNotification, request(func(c *call, q *api.EventsRequest) (api.Response[[]catalog.Event], error) {
			filter := eventFilter(q.After, q.Catalog, q.Database, q.Tables)
			filter.Types, filter.SkipTypes = q.Types, q.SkipTypes
			return response(c.service.Events(c.ctx, filter, int(q.Max)))
		})),
		returning(api.New("get_notification_events_count"), request(countEvents)),
		returning(api.New("fire_listener_event"), request(fireEvent)),
	}
}

func eventFilter(after int64, catalogName, database string, tables []string) store.EventFilter {
	for i, table := range tables {
		tables[i] = catalog.FoldName(table)
	}
	return store.EventFilter{After: after, Database: databaseName(catalogName, database), Tables: tables}
}

func countEvents(c *call, q *eventCountRequest) (api.Response[int64], error) {
	filter := eventFilter(q.After, q.Catalog, q.Database, q.Tables)
	filter.Until = q.Until
	count, err := c.store.CountEvents(c.ctx, filter)
	if q.Limit > 0 {
		count = min(count, q.Limit)
	}
	return response(count, err)
}

func fireEvent(c *call, q *fireEventRequest) (api.Response[[]int64], error) {
	if q.Data.Insert != "" {
		one, err := decodeInsert(q.Data.Insert)
		if err != nil {
			return response[[]int64](nil, err)
		}
		one.Values = q.Values
		q.Data.Inserts = []insertData{*one}
	}
	if q.Data.Inserts == nil {
		return response[[]int64](nil, catalog.Errorf(catalog.ErrMeta, "skep takes only insert events from clients"))
	}
	inserts := make([]service.Insert, len(q.Data.Inserts))
	for i, data := range q.Data.Inserts {
		for j := range min(len(data.Files), len(data.Checksums)) {
			data.Files[j] += "#" + data.Checksums[j]
		}
		inserts[i] = service.Insert{Values: data.Values, Files: data.Files, Replace: data.Replace}
	}
	return response(c.service.LogInserts(c.ctx, tableName(q.Catalog, q.Database, q.Table), inserts))
}
