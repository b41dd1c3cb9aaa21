package rewrite

import (
	"slices"
	"strconv"
	"strings"
)

// maxLifted bounds the literals of one statement. Lists longer than that rarely come twice with one length.
const maxLifted = 500

// Lifted is a query with parameters in place of the literals that its filters compare with. Queries that differ
// only in those then share a plan, here and in Postgres. It means the same as the query if Postgres gives each
// parameter one of the LiftableTypes, and its plan is OnlyFiltered by them.
type Lifted struct {
	SQL    string
	Values [][]byte // as text
	Types  []uint32 // 0 for a string, whose type follows from its place
}

// LiftableTypes reports whether values of these types are read alike as literals and as parameters.
func LiftableTypes(types []uint32) bool {
	return !slices.ContainsFunc(types, func(t uint32) bool {
		return t != oidBool && !slices.Contains(foundByBytes, t) && !slices.Contains(foundByRank, t)
	})
}

// OnlyFiltered reports whether cubes give all of a plan's rows, and each of n parameters is in one of their filters.
func (p *Plan) OnlyFiltered(n int) bool {
	var filters []*Mapping
	for _, b := range p.Blocks {
		filters = append(filters, b.Filters...)
	}
	return len(p.Reads) == 0 && takeAll(filters, n)
}

// takeAll reports whether some mappings use, between them, each of the first n parameters.
func takeAll(mappings []*Mapping, n int) bool {
	taken := make([]bool, n+1)
	for _, m := range mappings {
		for _, param := range m.Uses.Params {
			taken[param] = true
		}
	}
	return !slices.Contains(taken[1:], false)
}

// A level is where a lifter stands, within one pair of brackets.
type level struct {
	// barred is set inside an expression that Postgres may pair with another by its spelling, as it does group keys.
	barred                bool
	inQuery               bool
	inSource, inWhere     bool
	inList, betweenIsOpen bool
}

type lifter struct {
	lexer
	levels []level
	keep   func(literal string) bool
	// awaited is set where the next token starts a value that is compared with.
	awaited  bool
	previous token

	out     strings.Builder
	written int // how much of the text out stands for
	lifted  Lifted
}

// Lift lifts a query's literals, but for those that keep wants. It returns nil if that leaves none, or if the query has parameters.
func Lift(sql string, keep func(literal string) bool) *Lifted {
	l := lifter{lexer: lexer{sql: sql}, levels: []level{{inSource: true}}, keep: keep}
	for t := l.next(); t.kind != tokenEnd; t = l.next() {
		if t.kind == tokenBroken || t.is("$") || len(l.levels) > MaxDepth || len(l.lifted.Values) > maxLifted {
			return nil
		}
		l.follow(t)
		l.previous = t
	}
	if l.lifted.Values == nil {
		return nil
	}
	l.out.WriteString(sql[l.written:])
	l.lifted.SQL = l.out.String()
	return &l.lifted
}

func (l *lifter) follow(t token) {
	here, awaited := &l.levels[len(l.levels)-1], l.awaited
	l.awaited = false
	switch {
	case t.kind == tokenWord:
		l.followWord(t, here, awaited)
	case t.kind == tokenString || t.kind == tokenNumber:
		if awaited && here.inWhere {
			l.lift(t.offset, t, "")
		}
	case t.is("("):
		l.awaited = awaited
		l.levels = append(l.levels, level{
			barred: here.barred || !here.inSource && !here.inWhere, inSource: here.inSource, inWhere: here.inWhere, inList: l.previous.is("in"),
		})
	case t.is(")") && len(l.levels) > 1:
		l.levels = l.levels[:len(l.levels)-1]
	case t.is(","):
		l.awaited = here.inList
	case t.kind == tokenSymbol && strings.Contains(operatorBytes, t.text):
		for l.at < len(l.sql) && strings.IndexByte("<>=", l.sql[l.at]) >= 0 {
			l.at++
		}
		op := l.sql[t.offset:l.at]
		l.awaited = op == "!=" || slices.Contains(comparisons, op)
	}
}

const operatorBytes = "+-*/<>=~!@#%^&|`?"

func (l *lifter) followWord(t token, here *level, awaited bool) {
	switch word := string(new(keyword).of(t)); word {
	case "select":
		*here = level{barred: here.barred, inQuery: true}
	case "from", "union", "intersect", "except":
		if here.inQuery && !here.inWhere || word != "from" {
			here.inSource, here.inWhere = true, false
		}
	case "where":
		here.inSource, here.inWhere = false, !here.barred
	case "group", "having", "window", "order", "limit", "offset", "fetch":
		here.inSource, here.inWhere = false, false
	case "between":
		l.awaited, here.betweenIsOpen = true, true
	case "and":
		l.awaited, here.betweenIsOpen = here.betweenIsOpen, false
	case "in", "like", "ilike":
		l.awaited = true
	case "cast", "to_date", "to_timestamp":
		l.awaited = awaited
	case "date", "timestamp", "timestamptz":
		if value := l.peek(); awaited && here.inWhere && value.kind == tokenString {
			l.lift(t.offset, l.next(), t.text)
		}
	}
}

// lift replaces the text from an offset through a literal, which has just been read. That text may name its type.
func (l *lifter) lift(from int, t token, typeName string) {
	value, typ, ok := l.read(t)
	if !ok || l.keep(t.text) {
		return
	}
	l.lifted.Values, l.lifted.Types = append(l.lifted.Values, []byte(value)), append(l.lifted.Types, typ)
	param := "$" + strconv.Itoa(len(l.lifted.Values))
	if typeName != "" { // after "::", what follows could go on the name
		param = "CAST(" + param + " AS " + typeName + ")"
	}
	l.out.Grow(len(l.sql) - l.written)
	for _, part := range [...]string{l.sql[l.written:from], " ", param, " "} {
		l.out.WriteString(part)
	}
	l.written = l.at
}

// read is ok for an integer, and for a string in one pair of plain quotes that does not name a time by the clock.
func (l *lifter) read(t token) (value string, typ uint32, ok bool) {
	if t.kind == tokenNumber {
		goesOn := l.at < len(l.sql) && (l.sql[l.at] == '.' || isLetter(l.sql[l.at]))
		return t.text, oidInt4, !goesOn && len(t.text) < len("2147483647")
	}
	inner, plain := strings.CutPrefix(t.text, "'")
	if !plain || strings.ContainsAny(inner, "\r\n") {
		return "", 0, false
	}
	value = strings.ReplaceAll(inner[:len(inner)-1], "''", "'")
	return value, 0, !ReadsClock([]byte(value))
}
