package server

import (
	"context"
	"errors"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"
	hms "github.com/beltran/gohive/hive_metastore"

	"github.com/skep-lake/skep/internal/access"
)

func TestEveryServedMethodHasOneRight(t *testing.T) {
	listed := map[string]int{}
	for _, r := range rules {
		for name := range strings.FieldsSeq(r.methods) {
			listed[name]++
		}
	}
	changing := regexp.MustCompile(`^(create|alter|drop|add|append|update|delete|rename|exchange|truncate|grant|revoke|fire|set_aggr|lock|unlock)`)
	for _, table := range methodTables() {
		for _, m := range table {
			if listed[m.Name] != 1 {
				t.Errorf("%s stands %d times in rights.go, not once", m.Name, listed[m.Name])
			} else if changing.MatchString(m.Name) && ruleOf[m.Name].needs <= access.Read {
				t.Errorf("a reader can call %s", m.Name)
			}
			delete(listed, m.Name)
		}
	}
	for name := range listed {
		t.Errorf("%s has a right, but is not served", name)
	}
}

// argumentCatcher keeps the struct of arguments of each call that is made through it.
type argumentCatcher map[string]thrift.TStruct

func (c argumentCatcher) Call(_ context.Context, method string, args, _ thrift.TStruct) (thrift.ResponseMeta, error) {
	c[method] = args
	return thrift.ResponseMeta{}, errors.New("caught")
}

// nameFields sets each string to the name that it has in the IDL.
func nameFields(v reflect.Value, name string) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(name)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		nameFields(v.Elem(), name)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		nameFields(v.Index(0), name)
	case reflect.Struct:
		// Of a union only one field may be set.
		union := v.Addr().MethodByName("CountSetFields" + v.Type().Name()).IsValid()
		for i := 0; i < v.NumField() && (i == 0 || !union); i++ {
			name, _, _ := strings.Cut(v.Type().Field(i).Tag.Get("thrift"), ",")
			nameFields(v.Field(i), name)
		}
	}
}

// The paths in rights.go are held to code that was generated from Hive's IDL.
func TestAuditNamesTheObjectOfEachChange(t *testing.T) {
	caught := argumentCatcher{}
	for _, method := range reflect.ValueOf(hms.NewThriftHiveMetastoreClient(caught)).Methods() {
		if typ := method.Type(); typ.NumIn() > 0 && typ.In(0) == reflect.TypeFor[context.Context]() {
			args := []reflect.Value{reflect.ValueOf(t.Context())}
			for i := 1; i < typ.NumIn(); i++ {
				args = append(args, reflect.Zero(typ.In(i)))
			}
			method.Call(args)
		}
	}
	const object = `(\w*(db|database)\w*\.\w*(table|tbl|func|object|name)\w*|\w*name|0)`
	names, checked := regexp.MustCompile(`^`+object+`(, `+object+`)?$`), 0
	for method, args := range caught {
		if r := ruleOf[method]; r.needs <= access.Read || r.object == routine {
			continue
		}
		nameFields(reflect.ValueOf(args).Elem(), "")
		encoded, err := thrift.NewTSerializer().WriteString(t.Context(), args)
		if err != nil {
			t.Fatal(method, err)
		}
		if got, err := actionOf(method, encoded); err != nil || !names.MatchString(got.Object) {
			t.Errorf("%s is about %q: %v", method, got.Object, err)
		}
		checked++
	}
	if checked < 60 {
		t.Errorf("only %d methods were checked", checked)
	}
}
