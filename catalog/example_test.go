package catalog_test

import (
	"fmt"
	"log"

	"github.com/skep-lake/skep/catalog"
)

// Turn a partition's values into its name, as Hive escapes it, and back.
func ExamplePartitionName() {
	keys := []catalog.Column{{Name: "day", Type: "date"}, {Name: "route", Type: "string"}}
	name := catalog.PartitionName(keys, []string{"2027-01-02", "OSL/FCO"})
	values, err := catalog.PartitionValues(keys, name)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(name, values)
	// Output: day=2027-01-02/route=OSL%2FFCO [2027-01-02 OSL/FCO]
}
