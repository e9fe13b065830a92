package catalog

// Function is a user-defined function, which engines load and run.
type Function struct {
	Name       string
	Database   string
	Class      string
	Owner      string
	OwnerType  PrincipalType `thrift:",optional"`
	CreateTime int32
	// Type is 1, for Java.
	Type      int32 `thrift:",optional"`
	Resources []Resource
	Catalog   string
	Extra     Extra
}

// Resource is a file that a function needs. Trino keeps the function's text in place of a URI.
type Resource struct {
	// Type is 1 for a jar, 2 for a file and 3 for an archive.
	Type int32 `thrift:",optional"`
	URI  string
}

// Normalized returns a copy in the form that the catalog stores and returns.
func (f *Function) Normalized() (*Function, error) {
	if !databaseName.MatchString(f.Name) || len(f.Name) > MaxNameLength {
		return nil, Errorf(ErrInvalidObject, "%s is not a valid object name: use up to %d letters, digits and _", f.Name, MaxNameLength)
	}
	const classField = 3
	if f.Class == "" && !f.Extra.Kept(classField) {
		return nil, Errorf(ErrInvalidObject, "Function class name cannot be null")
	}
	n := *f
	n.Name, n.Database, n.Catalog = FoldName(n.Name), FoldName(n.Database), DefaultCatalog
	n.Resources = append([]Resource{}, n.Resources...)
	return &n, nil
}

// NoSuchFunction returns the error for a missing function. Spark looks in it for the name as it sent it,
// followed by this wording.
func NoSuchFunction(database, name string) error {
	return Errorf(ErrNotFound, "Function %s.%s does not exist", database, name)
}
