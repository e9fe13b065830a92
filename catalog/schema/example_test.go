package schema_test

import (
	"fmt"
	"log"

	"github.com/skep-lake/skep/catalog/schema"
)

// Read columns in Flink SQL, and see the types under which a sync registers them.
func Example() {
	columns, key, err := schema.Parse("id BIGINT, tags ARRAY<STRING>, price DECIMAL(10, 2), PRIMARY KEY (id) NOT ENFORCED")
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("key:", key)
	for _, column := range columns {
		fmt.Println(column.Name, column.Type.Hive(true))
	}
	// Output:
	// key: [id]
	// id bigint
	// tags array<string>
	// price decimal(10,2)
}
