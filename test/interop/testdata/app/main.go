// A program of another module that uses skep as the README shows. Its argument is the metastore's URI.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/skep-lake/skep/metastore"
	"github.com/skep-lake/skep/reader"
	"github.com/skep-lake/skep/writer"
)

type Student struct {
	ID   int64
	Name string
	Age  int64
}

func main() {
	ctx := context.Background()
	client, err := metastore.Dial(ctx, os.Args[1])
	check(err)
	w, err := writer.Open(ctx, client, "school.students", writer.Options{Key: []string{"id"}})
	check(err)
	check(writer.Write(ctx, w, []Student{{4, "Dara", 21}}))
	check(w.Close(ctx))
	table, err := reader.Open(ctx, client, "school.students", reader.Options{})
	check(err)
	for student, err := range reader.Rows[Student](ctx, table, reader.Query{}) {
		check(err)
		fmt.Println(student)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
