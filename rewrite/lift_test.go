package rewrite

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

var liftCases = map[string]string{
	"SELECT a FROM t WHERE a = 'x' AND b>=17 AND c != 'it''s'":                                     `SELECT a FROM t WHERE a = $1 AND b>= $2 AND c != $3 ["x" "17" "it's"] [0 23 0]`,
	"SELECT FROM t WHERE a IN('x', 2) AND f('y', 3) = 'kept'":                                      `SELECT FROM t WHERE a IN( $1 , $2 ) AND f('y', 3) = 'kept' ["x" "2"] [0 23]`,
	"SELECT FROM t WHERE d BETWEEN date '1' AND '2'::date AND 'z'":                                 `SELECT FROM t WHERE d BETWEEN CAST($1 AS date) AND $2 ::date AND 'z' ["1" "2"] [0 0]`,
	"SELECT FROM t WHERE d < to_date('1', 'Y') AND s LIKE'a%'":                                     `SELECT FROM t WHERE d < to_date( $1 , 'Y') AND s LIKE $2 ["1" "a%"] [0 0]`,
	"WITH w AS (SELECT FROM t WHERE a = 1) SELECT a = 2 FROM w GROUP BY a = 2 HAVING count(*) > 3": `WITH w AS (SELECT FROM t WHERE a = $1 ) SELECT a = 2 FROM w GROUP BY a = 2 HAVING count(*) > 3 ["1"] [23]`,

	"SELECT count(*) FILTER (WHERE a = 1), (SELECT FROM u WHERE b = 2) FROM t JOIN u ON c = 3": "",
	"SELECT FROM t WHERE a = 1.5 AND b = 1e3 AND c = 2147483648 AND d = -1 AND e = 0x1F":       "",
	"SELECT FROM t WHERE j->>'k' IS NULL AND j @> '{}' AND f(x => 1) AND a << 2":               "",
	"SELECT FROM t WHERE a = E'x' AND b = $$x$$ AND c = 'x'\n'y' AND d = interval '1' day":     "",
	"SELECT FROM t WHERE d = 'today' AND b = x'1F' AND u = U&'x'":                              "",
	"SELECT FROM t WHERE a = 'x' AND b = $1":                                                   "",
	"SELECT FROM t WHERE a = 'x' AND b = 'open":                                                "",
}

func keepsKept(literal string) bool { return literal == "'kept'" }

func TestLift(t *testing.T) {
	for sql, want := range liftCases {
		got := ""
		if l := Lift(sql, keepsKept); l != nil {
			got = fmt.Sprintf("%s %q %d", strings.Join(strings.Fields(l.SQL), " "), l.Values, l.Types)
		}
		if got != want {
			t.Errorf("%s\n got %s\nwant %s", sql, got, want)
		}
	}
}

// FuzzLift puts the literals back, and expects the tree that the query had.
func FuzzLift(f *testing.F) {
	for sql := range liftCases {
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		l := Lift(sql, keepsKept)
		if l == nil || strings.ContainsAny(sql, "$\x00") {
			return
		}
		restored := l.SQL
		for i, value := range l.Values {
			text := string(value)
			if l.Types[i] == 0 {
				text = "'" + strings.ReplaceAll(text, "'", "''") + "'"
			}
			restored = strings.Replace(restored, "$"+strconv.Itoa(i+1), text, 1)
		}
		if _, refusal := parseOne(l.SQL); refusal != nil {
			return // so it is not used
		}
		want, refusal := parseOne(sql)
		got, _ := parseOne(restored)
		if refusal != nil || got == nil || digestOf(got, nil) != digestOf(want, nil) {
			t.Errorf("%q became %q, which is %q", sql, l.SQL, restored)
		}
	})
}
