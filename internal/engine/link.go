package engine

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cuboid-db/cuboid/cubestore"
)

// The engine's own statements and portal are named, so that the client's unnamed ones survive.
const (
	probePortal = "cuboid probe"
	oneOff      = "cuboid once"

	keptStatements = 256
)

var binaryFormat = []int16{pgproto3.BinaryFormat}

// A statementCache lists what the engine has prepared on one upstream connection.
type statementCache struct {
	names map[statement]string
	// environments holds the environment that each client statement last ran in.
	environments map[*analysis]lastRun
	sighting     sighting
}

func (c *statementCache) forget() { *c = statementCache{} }

// A statement is SQL to prepare.
type statement struct {
	sql   string
	types string // of the parameters, four bytes each
	// scope is whatever else its meaning depends on. With none, it is parsed anew each time.
	scope string
}

// anyScope is for SQL in which every name is qualified.
const anyScope = "any"

func packTypes(lists ...[]uint32) string {
	var packed []byte
	for _, list := range lists {
		for _, oid := range list {
			packed = binary.BigEndian.AppendUint32(packed, oid)
		}
	}
	return string(packed)
}

func (st statement) parse(name string) *pgproto3.Parse {
	parse := &pgproto3.Parse{Name: name, Query: st.sql}
	for i := 0; i < len(st.types); i += 4 {
		parse.ParameterOIDs = append(parse.ParameterOIDs, binary.BigEndian.Uint32([]byte(st.types[i:i+4])))
	}
	return parse
}

// name derives from the content, so that behind a pooler it means the same on every backend.
func (st statement) name() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q%q", st.sql, st.types, st.scope))
	return "cuboid " + base64.RawURLEncoding.EncodeToString(sum[:18])
}

// A link pipelines the engine's own requests on the client's upstream connection.
// It ends them with Flush, so that all the steps of a query share a transaction.
type link struct {
	x       conduit
	cache   *statementCache
	pending []*result
	synced  bool // a Sync is on its way
	lost    bool // a reply could not be read
}

// A result is the reply to one request. It is filled by the next wait.
type result struct {
	rows   [][][]byte
	fields []pgproto3.FieldDescription // nil if the statement returns no rows
	params []uint32
	raw    []byte // the description as it came
	// notices are never relayed from a probe, where they may quote values that the query excludes.
	notices  []pgproto3.NoticeResponse
	complete bool

	// each, if set, takes the rows in place of rows. After an error it is given no more.
	each    func(row []byte) error
	refused error
	// budget, unless 0, bounds the bytes of rows. Past it they are dropped, and refused is set.
	budget, size int

	last byte // the kind of request: Bind, Describe or Execute
}

func (l *link) expect(last byte) *result {
	r := &result{last: last}
	l.pending = append(l.pending, r)
	return r
}

func (l *link) isPrepared(st statement) bool { return l.cache.names[st] != "" }

// prepare returns the name under which st is prepared.
func (l *link) prepare(st statement) string {
	if name := l.cache.names[st]; name != "" {
		return name
	}
	name := oneOff
	if st.scope != "" {
		name = st.name()
		if l.cache.names == nil {
			l.cache.names = map[statement]string{}
		}
		l.cache.names[st] = name
	}
	l.x.Send(&pgproto3.Close{ObjectType: 'S', Name: name}, st.parse(name))
	return name
}

// dropAll closes the engine's statements.
func (l *link) dropAll() {
	for _, name := range l.cache.names {
		l.x.Send(&pgproto3.Close{ObjectType: 'S', Name: name})
	}
	l.cache.names, l.cache.environments = nil, nil
}

func (l *link) describe(kind byte, name string) *result {
	l.x.Send(&pgproto3.Describe{ObjectType: kind, Name: name})
	return l.expect('D')
}

func (l *link) bind(bind *pgproto3.Bind) {
	l.x.Send(bind)
	l.expect('B')
}

// run executes a statement with the values and formats of bind.
func (l *link) run(st statement, bind pgproto3.Bind) *result {
	bind.PreparedStatement = l.prepare(st)
	return l.runPrepared(bind)
}

func (l *link) runPrepared(bind pgproto3.Bind) *result {
	bind.DestinationPortal = probePortal
	closePortal := &pgproto3.Close{ObjectType: 'P', Name: probePortal}
	l.x.Send(closePortal, &bind, &pgproto3.Execute{Portal: probePortal}, closePortal)
	return l.expect('E')
}

func (l *link) query(sql string) *result {
	return l.run(statement{sql: sql, scope: anyScope}, pgproto3.Bind{})
}

// once runs SQL that must not depend on an earlier preparation having survived.
func (l *link) once(sql string) *result { return l.run(statement{sql: sql}, pgproto3.Bind{}) }

// execute runs a portal to its end as a simple query would, which also drops the unnamed statement and portal.
func (l *link) execute(portal string) {
	l.x.Send(&pgproto3.Execute{Portal: portal}, &pgproto3.Close{ObjectType: 'P', Name: portal})
	l.dropUnnamed()
	l.sync()
}

func (l *link) dropUnnamed() {
	l.x.Send(&pgproto3.Close{ObjectType: 'P'}, &pgproto3.Close{ObjectType: 'S'})
}

func (l *link) sync() {
	l.x.Send(&pgproto3.Sync{})
	l.synced = true
}

// wait reads the replies to all requests. After a *pgconn.PgError, upstream is skipping to a Sync.
func (l *link) wait() error {
	if !l.synced && len(l.pending) > 0 {
		l.x.Send(&pgproto3.Flush{})
	}
	defer func() { l.pending = nil }()
	for _, r := range l.pending {
		for done := false; !done; {
			kind, body, err := l.next()
			if err != nil {
				return err
			}
			if done, err = r.take(kind, body); err != nil {
				return err
			}
		}
		r.complete = true
	}
	return nil
}

func (l *link) next() (kind byte, body []byte, err error) {
	if kind, err = l.x.Next(); err == nil {
		body, err = l.x.Body()
	}
	l.lost = l.lost || err != nil
	return kind, body, err
}

// take adds one message to r.
func (r *result) take(kind byte, body []byte) (done bool, err error) {
	switch kind {
	case 'E':
		return true, decodeError(body)
	case 'D':
		if r.each != nil {
			if r.refused == nil {
				r.refused = r.each(body)
			}
			break
		}
		if r.size += len(body); r.budget > 0 && r.size > r.budget {
			r.refused = cubestore.ErrTooLarge
			break
		}
		var row pgproto3.DataRow
		err = row.Decode(bytes.Clone(body))
		r.rows = append(r.rows, row.Values)
	case 'N':
		if r.last == 'D' {
			r.notices = append(r.notices, pgproto3.NoticeResponse{})
			err = r.notices[len(r.notices)-1].Decode(bytes.Clone(body))
		}
	case 't':
		var params pgproto3.ParameterDescription
		err = params.Decode(body)
		r.params = params.ParameterOIDs
	case 'T':
		var description pgproto3.RowDescription
		r.raw = bytes.Clone(body)
		err = description.Decode(r.raw)
		r.fields = append([]pgproto3.FieldDescription{}, description.Fields...)
		return true, err
	case 'n', 'C', 'I':
		return true, nil
	case '2':
		return r.last == 'B', nil
	}
	return false, err
}

func decodeError(body []byte) error {
	var response pgproto3.ErrorResponse
	if err := response.Decode(body); err != nil {
		return err
	}
	return pgconn.ErrorResponseToPgError(&response)
}

// settle brings upstream to a ReadyForQuery, dropping whatever comes before it.
func (l *link) settle() error {
	if !l.synced {
		l.sync()
	}
	l.pending, l.synced = nil, false
	for {
		if kind, err := l.x.Next(); err != nil || kind == 'Z' {
			l.lost = l.lost || err != nil
			return err
		}
	}
}
