package workload

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

const varyPrefix = "-- vary:"

// A Swap is a line "-- vary: OLD => NEW | NEW ..." under a query's name. Its variants take the new texts in turn.
type Swap struct {
	Old string
	New []string
}

func parseSwap(text string) (Swap, error) {
	old, choices, found := strings.Cut(text, "=>")
	swap := Swap{Old: strings.TrimSpace(old)}
	if !found || swap.Old == "" {
		return Swap{}, fmt.Errorf("want %q", varyPrefix+" OLD => NEW | NEW ...")
	}
	for choice := range strings.SplitSeq(choices, " | ") {
		swap.New = append(swap.New, strings.TrimSpace(choice))
	}
	return swap, nil
}

var dateLiteral = regexp.MustCompile(`'\d{4}-\d\d-\d\d`)

// Variants returns n spellings of a query with other literals, all different. Each has the query's swaps made, and then
// its dates moved by 1, -1, 2, -2, ... days, so that the median one does about the work of the original.
func (q Query) Variants(n int) ([]string, error) {
	variants := make([]string, 0, n)
	for i := range n {
		sql := q.SQL
		for _, swap := range q.Swaps {
			sql = strings.ReplaceAll(sql, swap.Old, swap.New[i%len(swap.New)])
		}
		days := (i/2 + 1) * (1 - i%2*2)
		sql = dateLiteral.ReplaceAllStringFunc(sql, func(literal string) string {
			date, err := time.Parse("'"+time.DateOnly, literal)
			if err != nil {
				return literal
			}
			return date.AddDate(0, 0, days).Format("'" + time.DateOnly)
		})
		if sql == q.SQL || slices.Contains(variants, sql) {
			return nil, errors.New("it has no date, and too few " + varyPrefix + " lines")
		}
		variants = append(variants, sql)
	}
	return variants, nil
}
