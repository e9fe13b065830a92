package batch_test

import (
	"fmt"
	"log"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
)

// Fill a batch column by column, and read it row by row.
func Example() {
	columns, _, err := schema.Parse("id BIGINT, name STRING")
	if err != nil {
		log.Panic(err)
	}
	rows := batch.New(columns)
	rows.Column("id").Ints = []int64{1, 2}
	rows.Column("name").AppendString("Ada")
	rows.Column("name").AppendNull()
	if err := rows.Validate(); err != nil {
		log.Panic(err)
	}
	for row := range rows.Len() {
		fmt.Printf("%s\n", rows.AppendJSON(nil, row))
	}
	// Output:
	// {"id":1,"name":"Ada"}
	// {"id":2,"name":null}
}
