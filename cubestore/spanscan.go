package cubestore

import (
	"context"
	"slices"
)

// splitCost is that of dividing a scan between spans and days, for each day of the part.
const splitCost = 4

// A stint is the days that a distinct count reads from one cuboid, of spans or not.
type stint struct {
	*cuboid
	days []*partMapping // a filter for them, unless they are all
}

// chooseSplit returns nil unless spans would make an aggregate's union quicker.
func (s *partScan) chooseSplit(src *source, space int) []stint {
	d := s.dir
	if len(d.Tiers) == 0 {
		return nil
	}
	if !src.dims.has(d.Schema.Partition) {
		best := src.cuboid
		for _, t := range d.Tiers {
			if c := t.Cuboids.cheapestSets(space, src.dims); c != nil && c.unionCost(space) < best.unionCost(space) {
				best = c
			}
		}
		if best == src.cuboid {
			return nil
		}
		return []stint{{cuboid: best}}
	}
	days, byDay := d.Dimensions[d.Schema.Partition].Values.Len, s.dayMappings(src)
	dayCost := float64(src.unionCost(space)) / float64(days)
	tooFew := func(m *partMapping) bool { return dayCost*float64(m.sent) < splitCost*float64(days) }
	if byDay == nil || src.fixed.has(d.Schema.Partition) || slices.ContainsFunc(byDay, tooFew) {
		return nil
	}
	return newCalendar(days, byDay).divide(d.Tiers, src, space, dayCost)
}

// dayMappings returns the mappings that tell an aggregate's days apart, or nil if one does so by other dimensions too.
func (s *partScan) dayMappings(src *source) (byDay []*partMapping) {
	partition := s.dir.Schema.Partition
	filters := slices.DeleteFunc(slices.Concat(s.filters, src.filters), func(m *partMapping) bool { return m.total })
	for _, m := range append(filters, s.keys...) {
		switch dims := m.tuples.dims; {
		case dims == 1<<partition:
			byDay = append(byDay, m)
		case dims.has(partition):
			return nil
		}
	}
	return byDay
}

// A calendar has what some mappings make of each day.
type calendar struct {
	tuples *partTuples
	days   []calendarDay
}

type calendarDay struct {
	dropped bool // by some mapping
	breaks  bool // some mapping tells it from the day before
	read    bool // as part of a span
}

func newCalendar(days int, mappings []*partMapping) calendar {
	c := calendar{mappings[0].tuples, make([]calendarDay, days)}
	for _, m := range mappings {
		before := int32(-1)
		for code := range c.days {
			day, group := &c.days[code], m.groupOf(int32(code))
			day.dropped, day.breaks, before = day.dropped || group < 0, day.breaks || group != before, group
		}
	}
	return c
}

// divide takes the spans that pay, the longest first, and leaves the other days to the source's cuboid. Spans may
// overlap, as a week does a month, since a union loses nothing by that.
func (c calendar) divide(tiers []tier, src *source, space int, dayCost float64) (split []stint) {
	best := make(cuboids, len(tiers))
	for i, t := range tiers {
		best[i] = t.Cuboids.cheapestSets(space, src.dims)
	}
	spanCost := func(tier int) float64 { return float64(best[tier].unionCost(space)) / float64(len(tiers[tier].Starts)) }
	codes := make([]int32, 0, len(c.days))
	for i, t := range slices.Backward(tiers) {
		if best[i] == nil {
			continue
		}
		codes = codes[:0]
		for span := range t.Starts {
			lo, hi := t.span(span, len(c.days))
			unread := float64(c.unread(lo, hi))
			otherwise := unread * dayCost
			if i > 0 && best[i-1] != nil { // which leaves about one span's days over
				length := float64(len(c.days)) / float64(len(tiers[i-1].Starts))
				otherwise = min(otherwise, unread/length*spanCost(i-1)+length*dayCost)
			}
			for day := lo; day < hi && spanCost(i) < otherwise; day++ {
				c.days[day].read, codes = true, append(codes, int32(day))
			}
		}
		split = c.add(split, best[i], codes)
	}
	if split == nil {
		return nil
	}
	codes = codes[:0]
	for code, day := range c.days {
		if !day.dropped && !day.read {
			codes = append(codes, int32(code))
		}
	}
	return c.add(split, src.cuboid, codes)
}

// unread returns how many of a span's days are still to be read, or 0 if the mappings do not keep it whole.
func (c calendar) unread(lo, hi int) (n int) {
	for i, day := range c.days[lo:hi] {
		if day.dropped || day.breaks && i > 0 {
			return 0
		}
		if !day.read {
			n++
		}
	}
	return n
}

func (c calendar) add(split []stint, from *cuboid, days []int32) []stint {
	if len(days) == 0 {
		return split
	}
	return append(split, stint{from, []*partMapping{c.tuples.listed(days)}})
}

// includeSplit adds an aggregate's spans and other days to a union of the scan's rows.
func (s *partScan) includeSplit(ctx context.Context, u *union, src source, space int) error {
	all, err := s.setCells(ctx, src, u.len)
	for i := 0; i < len(all) && err == nil; i++ {
		err = u.include(ctx, s.dir, all[i], space)
	}
	return err
}

// setCells assigns the cells that hold an aggregate's sets to so many rows of the scan.
func (s *partScan) setCells(ctx context.Context, src source, rows int) (all []*assignment, err error) {
	stints := src.split
	switch {
	case stints != nil:
	case src.disjoint:
		stints = []stint{{cuboid: src.sets}}
	default:
		stints = []stint{{cuboid: src.cuboid}}
	}
	for _, own := range stints {
		p, err := s.pass(ctx, own.cuboid, append(own.days, src.filters...))
		if err != nil {
			return nil, err
		}
		all = append(all, s.inRows(p, rows))
	}
	return all, nil
}
