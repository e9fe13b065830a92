package service

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/store"
	"github.com/skep-lake/skep/internal/wire"
)

// messages renders a change as Hive's JSON messages: objects of plain fields, some of which are strings
// that hold a struct in Thrift's own JSON protocol.
type messages struct {
	change *store.Change
	table  *catalog.Table
	common map[string]any
}

func newMessages(c *store.Change) (m messages, err error) {
	m = messages{change: c, common: map[string]any{"server": "", "servicePrincipal": "", "db": c.Name.Database, "timestamp": c.Time.Unix()}}
	// The message of a rename has the old name, while its event has the new.
	if m.table, err = wire.Encoded[catalog.Table](cmp.Or(c.Objects["tableObjJson"], c.Objects["tableObjBeforeJson"])).Decode(); err != nil {
		return m, err
	}
	if m.table != nil {
		m.common["db"], m.common["table"], m.common["tableType"] = m.table.Database, m.table.Name, m.table.Type
	}
	switch c.Type {
	case EventCreateTable:
		m.common["files"] = []string{}
	case EventInsert:
		m.common["partKeyVals"] = partitionSpec{}
	case EventAddPartition:
		m.common["partitionFiles"] = []string{}
	case EventAlterTable, EventAlterPartition:
		m.common["isTruncateOp"] = "false"
	}
	for key, object := range c.Objects {
		if m.common[key], err = wire.JSON(object); err != nil {
			return m, err
		}
	}
	for key, value := range c.Fields {
		m.common[key] = json.RawMessage(value)
	}
	return m, nil
}

// render returns the message of the change's nth event.
func (m messages) render(n int) (string, error) {
	c, fields := m.change, maps.Clone(m.common)
	var partitions []*store.Partition
	switch {
	case c.Statistics != nil:
		if err := m.addStatistics(fields, n); err != nil {
			return "", err
		}
	case c.Type == EventAlterPartition:
		partitions = []*store.Partition{c.Before[n], c.After[n]}
	default:
		partitions = slices.Concat(c.Before, c.After)
	}
	specs, objects, err := m.describe(partitions, c.Type != EventDropPartition)
	if err != nil {
		return "", err
	}
	switch {
	case c.Type == EventAddPartition:
		fields["partitions"], fields["partitionListJson"] = specs, objects
	case c.Type == EventDropPartition:
		fields["partitions"] = specs
	case c.Type == EventAlterPartition:
		fields["keyValues"], fields["partitionObjBeforeJson"], fields["partitionObjAfterJson"] = specs[0], objects[0], objects[1]
	case len(objects) > 0:
		fields["partKeyVals"], fields["ptnObjJson"] = specs[0], objects[0]
	}
	text, err := json.Marshal(fields)
	return string(text), err
}

// statisticsJSON puts the binary fields in base64, as Thrift's JSON protocol does. [wire.JSON] cannot tell them from text.
func statisticsJSON(encoded wire.Encoded[catalog.Statistics]) (string, error) {
	s, err := encoded.Decode()
	if err != nil {
		return "", err
	}
	for _, column := range s.Columns {
		for _, field := range column.Data.BinaryFields() {
			if *field != nil {
				*field = base64.StdEncoding.AppendEncode([]byte{}, *field)
			}
		}
	}
	return wire.JSON(string(wire.Encode(s)))
}

// jsonText returns a value for the Fields of a change.
func jsonText[T string | []string](value T) string {
	text, _ := json.Marshal(value) // strings always marshal
	return string(text)
}

func (m messages) describe(partitions []*store.Partition, whole bool) (specs []partitionSpec, objects []string, err error) {
	for _, p := range partitions {
		values, err := p.Values()
		if err != nil {
			return nil, nil, err
		}
		if specs = append(specs, partitionSpec{m.table.PartitionKeys, values}); whole {
			object, err := wire.JSON(string(p.Encoded(m.table.TableName())))
			if err != nil {
				return nil, nil, err
			}
			objects = append(objects, object)
		}
	}
	return specs, objects, nil
}

// partitionSpec is a JSON object in the order of the keys, which consumers rely on to make the name.
type partitionSpec struct {
	keys   []catalog.Column
	values []string
}

func (s partitionSpec) MarshalJSON() ([]byte, error) {
	pairs := make([][]byte, len(s.keys))
	for i, key := range s.keys {
		pair, err := json.Marshal(map[string]string{key.Name: s.values[i]})
		if err != nil {
			return nil, err
		}
		pairs[i] = pair[1 : len(pair)-1]
	}
	return slices.Concat([]byte("{"), bytes.Join(pairs, []byte(",")), []byte("}")), nil
}
