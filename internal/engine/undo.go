package engine

import (
	"github.com/jackc/pgx/v5/pgproto3"
)

// savepoint is what an attempt in a transaction block runs under.
const savepoint = `"cuboid probe"`

// save comes before a try's first request.
func (a *attempt) save() {
	if a.released = nil; a.inBlock {
		a.link.once("SAVEPOINT " + savepoint)
	}
}

// release comes after its last that may fail.
func (a *attempt) release() {
	if a.inBlock {
		a.released = a.link.once("RELEASE " + savepoint)
	}
}

// undo ends the attempt's transaction, or returns to its savepoint.
func (a *attempt) undo() error {
	if !a.inBlock {
		if err := a.restart(""); err != nil {
			return err
		}
		return a.link.wait()
	}
	if a.released != nil {
		_ = a.link.wait() // only to learn whether it came to that
	}
	if err := a.link.settle(); err != nil || a.released != nil && a.released.complete {
		return err
	}
	a.link.once("ROLLBACK TO " + savepoint)
	a.link.once("RELEASE " + savepoint)
	a.link.sync()
	if err := a.link.wait(); err != nil {
		return err
	}
	return a.link.settle()
}

// restart ends an implicit transaction, and starts the next with some SQL, if any. A pooler
// may then switch backends, so a statement that the client has just parsed is parsed again.
func (a *attempt) restart(first string) error {
	if err := a.link.settle(); err != nil {
		return err
	}
	if first != "" {
		a.link.once(first)
	}
	if a.bound && !a.parsedEarlier && a.own != nil && a.own.complete {
		name := a.bind.PreparedStatement
		a.link.x.Send(&pgproto3.Close{ObjectType: 'S', Name: name}, &pgproto3.Parse{Name: name, Query: a.parsed, ParameterOIDs: a.own.params})
		a.link.describe('S', name)
	}
	return nil
}
