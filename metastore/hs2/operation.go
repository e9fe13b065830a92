package hs2

import (
	"context"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	cli "github.com/beltran/gohive/hiveserver"

	"github.com/skep-lake/skep/internal/ddl"
)

const fetchLogs = 1

// An operation is a finished statement or metadata call, whose rows wait to be fetched.
type operation struct {
	session *ddl.Session
	result  *ddl.Result
	// metadata means that an empty value is NULL.
	metadata bool
	fetched  int
	// drained is when the last row was fetched, or zero.
	drained time.Time
	// size is about the memory that the rows hold.
	size int
}

func sizeOf(result *ddl.Result) (size int) {
	const sliceSize, stringSize = 24, 16
	for _, row := range result.Rows {
		size += sliceSize
		for _, value := range row {
			size += stringSize + len(value)
		}
	}
	return size
}

// start runs an operation to its end. A nil result is an operation without rows.
func (c *connection) start(handle *cli.TSessionHandle, kind cli.TOperationType, run func(*ddl.Session) (*ddl.Result, error)) (*cli.TStatus, *cli.TOperationHandle) {
	session := c.sessions[sessionKey(handle)]
	if session == nil {
		return status(errNoSession), nil
	}
	if len(c.operations) == maxOperations && !c.closeDrained() {
		return status(fmt.Errorf("a connection may have at most %d open statements with rows left to fetch", maxOperations)), nil
	}
	var result *ddl.Result
	err := c.read("run a statement", func() (err error) {
		result, err = run(session)
		return err
	})
	if err != nil {
		return status(err), nil
	}
	started := &cli.TOperationHandle{OperationId: newHandle(), OperationType: kind, HasResultSet: result != nil}
	// Clients that never close a statement lose nothing by it unless it has rows.
	if result != nil {
		c.operations[operationKey(started)] = &operation{
			session: session, result: result, size: sizeOf(result), metadata: kind != cli.TOperationType_EXECUTE_STATEMENT,
		}
	}
	return status(nil), started
}

// closeDrained closes the operation that was read to its end longest ago. Many tools never close one.
func (c *connection) closeDrained() bool {
	var oldest string
	for key, op := range c.operations {
		if !op.drained.IsZero() && (oldest == "" || op.drained.Before(c.operations[oldest].drained)) {
			oldest = key
		}
	}
	delete(c.operations, oldest)
	return oldest != ""
}

func operationKey(handle *cli.TOperationHandle) string { return string(handle.OperationId.GUID) }

func (c *connection) operation(handle *cli.TOperationHandle) (*operation, error) {
	if !handle.HasResultSet {
		return &operation{result: &ddl.Result{Columns: []string{"result"}}}, nil
	}
	if op := c.operations[operationKey(handle)]; op != nil {
		return op, c.read("fetch rows", func() error { return nil })
	}
	return nil, errNoOperation
}

func (c *connection) ExecuteStatement(ctx context.Context, req *cli.TExecuteStatementReq) (*cli.TExecuteStatementResp, error) {
	outcome, handle := c.start(req.SessionHandle, cli.TOperationType_EXECUTE_STATEMENT, func(session *ddl.Session) (result *ddl.Result, err error) {
		err = c.server.inTurn(ctx, len(req.Statement) > largeStatement, func() error {
			statements, err := ddl.Parse(req.Statement)
			if err != nil {
				return err
			}
			if len(statements) != 1 {
				return fmt.Errorf("send one statement at a time, not %d", len(statements))
			}
			result, err = statements[0](ctx, session)
			return err
		})
		return result, err
	})
	return &cli.TExecuteStatementResp{Status: outcome, OperationHandle: handle}, nil
}

func (c *connection) GetOperationStatus(_ context.Context, req *cli.TGetOperationStatusReq) (*cli.TGetOperationStatusResp, error) {
	_, err := c.operation(req.OperationHandle)
	return &cli.TGetOperationStatusResp{
		Status: status(err), OperationState: new(cli.TOperationState_FINISHED_STATE), HasResultSet: &req.OperationHandle.HasResultSet,
	}, nil
}

func (c *connection) CancelOperation(context.Context, *cli.TCancelOperationReq) (*cli.TCancelOperationResp, error) {
	return &cli.TCancelOperationResp{Status: status(nil)}, nil
}

func (c *connection) CloseOperation(_ context.Context, req *cli.TCloseOperationReq) (*cli.TCloseOperationResp, error) {
	delete(c.operations, operationKey(req.OperationHandle))
	return &cli.TCloseOperationResp{Status: status(nil)}, nil
}

func (c *connection) GetQueryId(_ context.Context, req *cli.TGetQueryIdReq) (*cli.TGetQueryIdResp, error) { //nolint:revive // Thrift's name
	return &cli.TGetQueryIdResp{QueryId: hex.EncodeToString(req.OperationHandle.OperationId.GUID)}, nil
}

var columnTypes = map[string]cli.TTypeId{
	"": cli.TTypeId_STRING_TYPE, "int": cli.TTypeId_INT_TYPE, "smallint": cli.TTypeId_SMALLINT_TYPE, "boolean": cli.TTypeId_BOOLEAN_TYPE,
}

func (op *operation) column(i int) (string, cli.TTypeId) {
	name, typ, _ := strings.Cut(op.result.Columns[i], ":")
	return name, columnTypes[typ]
}

func (c *connection) GetResultSetMetadata(_ context.Context, req *cli.TGetResultSetMetadataReq) (*cli.TGetResultSetMetadataResp, error) {
	op, err := c.operation(req.OperationHandle)
	reply := &cli.TGetResultSetMetadataResp{Status: status(err), Schema: &cli.TTableSchema{}}
	for i := 0; err == nil && i < len(op.result.Columns); i++ {
		name, typ := op.column(i)
		reply.Schema.Columns = append(reply.Schema.Columns, &cli.TColumnDesc{
			ColumnName: name, Position: int32(i + 1),
			TypeDesc: &cli.TTypeDesc{Types: []*cli.TTypeEntry{{PrimitiveEntry: &cli.TPrimitiveTypeEntry{Type: typ}}}},
		})
	}
	return reply, nil
}

func (c *connection) FetchResults(_ context.Context, req *cli.TFetchResultsReq) (*cli.TFetchResultsResp, error) {
	reply := &cli.TFetchResultsResp{HasMoreRows: new(false), Results: &cli.TRowSet{}}
	op, err := c.operation(req.OperationHandle)
	if err == nil {
		err = op.fetch(req, reply)
	}
	reply.Status = status(err)
	return reply, nil
}

func (op *operation) fetch(req *cli.TFetchResultsReq, reply *cli.TFetchResultsResp) error {
	switch {
	case req.FetchType == fetchLogs:
		reply.Results.Columns = []*cli.TColumn{{StringVal: &cli.TStringColumn{}}}
		return nil
	case req.Orientation == cli.TFetchOrientation_FETCH_FIRST:
		op.fetched, op.drained = 0, time.Time{}
	case req.Orientation != cli.TFetchOrientation_FETCH_NEXT:
		return fmt.Errorf("rows can be fetched only with FETCH_NEXT and FETCH_FIRST, not %v", req.Orientation)
	}
	rows := op.result.Rows[op.fetched:]
	rows = rows[:min(int64(len(rows)), max(req.MaxRows, 1), maxFetch)]
	reply.Results.StartRowOffset = int64(op.fetched)
	for i := range op.result.Columns {
		reply.Results.Columns = append(reply.Results.Columns, op.vector(i, rows))
	}
	op.fetched += len(rows)
	if *reply.HasMoreRows = op.fetched < len(op.result.Rows); !*reply.HasMoreRows {
		op.drained = time.Now()
	}
	return nil
}

func (op *operation) vector(column int, rows [][]string) *cli.TColumn {
	texts, nulls := make([]string, len(rows)), make([]byte, len(rows)/8+1)
	for i, row := range rows {
		if texts[i] = row[column]; op.metadata && texts[i] == "" {
			nulls[i/8] |= 1 << (i % 8)
		}
	}
	switch _, typ := op.column(column); typ {
	case cli.TTypeId_INT_TYPE:
		return &cli.TColumn{I32Val: &cli.TI32Column{Values: integers[int32](texts), Nulls: nulls}}
	case cli.TTypeId_SMALLINT_TYPE:
		return &cli.TColumn{I16Val: &cli.TI16Column{Values: integers[int16](texts), Nulls: nulls}}
	case cli.TTypeId_BOOLEAN_TYPE:
		values := make([]bool, len(texts))
		for i, text := range texts {
			values[i] = text == "true"
		}
		return &cli.TColumn{BoolVal: &cli.TBoolColumn{Values: values, Nulls: nulls}}
	}
	return &cli.TColumn{StringVal: &cli.TStringColumn{Values: texts, Nulls: nulls}}
}

func integers[T int16 | int32](texts []string) []T {
	values := make([]T, len(texts))
	for i, text := range texts {
		n, _ := strconv.Atoi(text) // a NULL has the slot 0
		values[i] = T(n)
	}
	return values
}
