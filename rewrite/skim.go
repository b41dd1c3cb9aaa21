package rewrite

import (
	"iter"
	"strings"
)

// Kind is what a statement's first words say about it.
type Kind uint8

// The kinds of statement that Cuboid tells apart.
const (
	Other     Kind = iota // nothing that a cube could help with
	Aggregate             // may hold a block that a cube serves
	Own                   // one of Cuboid's commands
	Prepare               // PREPARE name AS
	Execute               // EXECUTE name
	Declare               // DECLARE, with no aggregate in it
	Fetch                 // FETCH
	Control               // BEGIN, COMMIT, SAVEPOINT and their kin
	Discard               // DISCARD ALL and DEALLOCATE ALL
	Setting               // SET, SHOW, CLOSE and other housekeeping
)

// A Piece is one statement of a message, without the comments around it.
type Piece struct {
	SQL    string
	Offset int // in bytes, from the start of the message
	Kind   Kind
	// sourceless is the length of a start of SQL that is known to hold no FROM, JOIN or TABLE.
	sourceless int
}

// Skim cuts a message at its semicolons and tells the pieces' kinds, without
// parsing. Only Validate can confirm that Postgres cuts it in the same places.
func Skim(sql string) iter.Seq[Piece] {
	return func(yield func(Piece) bool) {
		l := lexer{sql: sql}
		for {
			first := l.next()
			if first.kind == tokenEnd {
				return
			}
			if !first.is(";") && !yield(skimPiece(&l, first)) {
				return
			}
		}
	}
}

func skimPiece(l *lexer, first token) Piece {
	kind, mayAggregate := leadingKind(*l, first)
	end, previous, sourceless := l.at, first, first.offset
	seeking := !startsSources(first)
	for t := l.next(); t.kind != tokenEnd && !t.is(";"); t = l.next() {
		if mayAggregate && startsAggregate(previous, t) {
			kind, mayAggregate = Aggregate, false
		}
		if seeking = seeking && !startsSources(t); seeking {
			sourceless = l.at
		}
		end, previous = l.at, t
	}
	return Piece{SQL: l.sql[first.offset:end], Offset: first.offset, Kind: kind, sourceless: sourceless - first.offset}
}

func startsSources(t token) bool {
	return t.kind == tokenWord && (t.is("from") || t.is("join") || t.is("table"))
}

func leadingKind(rest lexer, first token) (kind Kind, mayAggregate bool) {
	switch {
	case first.isAny("select", "with", "insert", "(", "copy", "values"):
		return Other, true
	case startsCommand(rest, first):
		return Own, false
	case first.is("create"):
		return Other, true
	case first.isAny("begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release"),
		first.is("prepare") && rest.accept("transaction") && rest.peek().kind == tokenString:
		return Control, false
	case first.isAny("discard", "deallocate") && (rest.accept("all") || rest.accept("prepare", "all")):
		return Discard, false
	case first.isAny("set", "reset", "show", "discard", "deallocate", "close", "move"):
		return Setting, false
	case first.is("declare"):
		return Declare, true
	case first.is("fetch"):
		return Fetch, false
	case first.is("prepare"):
		return Prepare, false
	case first.is("execute"):
		return Execute, false
	}
	return Other, false
}

func startsAggregate(previous, t token) bool {
	if previous.is("union") {
		return !t.is("all")
	}
	if t.kind == tokenWord {
		return t.is("distinct") || t.is("intersect") || t.is("except") || t.is("by") && previous.is("group")
	}
	if !t.is("(") {
		return false
	}
	return token{text: strings.Trim(previous.text, `"`)}.isAny(aggregateNames...)
}

// Identifiers yields each word of sql as the name that it would be.
func Identifiers(sql string) iter.Seq[string] {
	return func(yield func(string) bool) {
		l := lexer{sql: sql}
		for t := l.next(); t.kind != tokenEnd; t = l.next() {
			if (t.kind == tokenWord || t.kind == tokenQuoted) && !yield(t.name()) {
				return
			}
		}
	}
}

// Sources yields the names that stand where a relation's may: after FROM, JOIN or TABLE, or a comma in a FROM list.
func Sources(sql string) iter.Seq[string] {
	return func(yield func(string) bool) {
		var inList uint64 // a bit for each open bracket, the innermost lowest
		l, expected := lexer{sql: sql}, false
		for t := l.next(); t.kind != tokenEnd; t = l.next() {
			starts := expected
			switch expected = false; {
			case t.is("(") || t.is("["):
				inList, expected = inList<<1, starts
			case t.is(")") || t.is("]"):
				inList >>= 1
			case t.is(","):
				expected = inList&1 != 0
			case t.kind != tokenWord && t.kind != tokenQuoted:
			case t.is("from"):
				inList, expected = inList|1, true
			case t.is("join") || t.is("table") || starts && t.is("only"):
				expected = true
			case inList&1 == 0 && !starts:
			case t.isAny("select", "where", "group", "window", "order", "returning", "do"):
				inList &^= 1
			case starts:
				for l.accept(".") {
					t = l.next()
				}
				if (t.kind == tokenWord || t.kind == tokenQuoted) && !yield(t.name()) {
					return
				}
			}
		}
	}
}

// Sources is the function of that name, but does not lex again the select list that Skim has passed.
func (p Piece) Sources() iter.Seq[string] { return Sources(p.SQL[p.sourceless:]) }

// MayQuery reports whether the statement is of a form that a cube could serve, were a view in it to aggregate.
func (p Piece) MayQuery() bool {
	l := lexer{sql: p.SQL}
	first := l.next()
	_, may := leadingKind(l, first)
	return may
}

// Subject returns the name of the prepared statement or cursor that a PREPARE,
// EXECUTE, DECLARE or FETCH is about, or "" for any other statement.
func (p Piece) Subject() string {
	l := lexer{sql: p.SQL}
	verb, t := l.next(), l.next()
	if !verb.isAny("prepare", "execute", "declare", "fetch") {
		return ""
	}
	for verb.is("fetch") && l.peek().kind != tokenEnd {
		t = l.next()
	}
	if t.kind != tokenWord && t.kind != tokenQuoted {
		return ""
	}
	return t.name()
}

// Prepared returns the statement that a PREPARE prepares.
func (p Piece) Prepared() Piece {
	l := lexer{sql: p.SQL}
	for t := l.next(); t.kind != tokenEnd && !t.is("as"); {
		t = l.next()
	}
	return skimPiece(&l, l.next())
}

// Opens reports whether a Control statement leaves a transaction block open,
// given whether one was open before it.
func (p Piece) Opens(before bool) bool {
	l := lexer{sql: p.SQL}
	switch first := l.next(); {
	case first.isAny("begin", "start"):
		return true
	case first.isAny("savepoint", "release"):
		return before
	}
	_ = l.accept("work") || l.accept("transaction")
	return before && (l.accept("to") || l.accept("and", "chain"))
}
