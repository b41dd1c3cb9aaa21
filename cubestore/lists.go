package cubestore

// lists is an array of lists, stored end to end.
type lists struct {
	starts []int // list i is items[starts[i]:starts[i+1]]
	items  []int32
}

func (l lists) len() int         { return max(len(l.starts)-1, 0) }
func (l lists) at(i int) []int32 { return l.items[l.starts[i]:l.starts[i+1]] }

// pairs says that items[i] belongs to list keys[i].
type pairs struct{ keys, items []int32 }

func (p *pairs) reserve(mem *arena, n int) {
	p.keys, p.items = grow(mem, p.keys, n), grow(mem, p.items, n)
}

func (p *pairs) append(mem *arena, more pairs) {
	p.reserve(mem, len(more.keys))
	p.keys, p.items = append(p.keys, more.keys...), append(p.items, more.items...)
}

// addAll gives the items to one list.
func (p *pairs) addAll(mem *arena, key int32, items []int32) {
	p.reserve(mem, len(items))
	for _, item := range items {
		p.keys, p.items = append(p.keys, key), append(p.items, item)
	}
}

func (l lists) free(mem *arena) {
	free(mem, l.starts)
	free(mem, l.items)
}

// extend returns n lists: those of l, followed in order by the items that the pairs give them.
func (l lists) extend(mem *arena, n int, more pairs) lists {
	return l.scatter(mem, n, func(i int) int { return i }, more)
}

// regroup is like extend, and puts the lists in the given order. It uses up the pairs' keys.
func (l lists) regroup(mem *arena, order []int32, more pairs) lists {
	places := alloc[int32](mem, len(order))
	defer free(mem, places)
	for place, list := range order {
		places[list] = int32(place)
	}
	translate(more.keys, places)
	return l.scatter(mem, len(order), func(i int) int { return int(places[i]) }, more)
}

func (l lists) scatter(mem *arena, n int, place func(list int) int, more pairs) lists {
	next := alloc[int](mem, n+2) // counts at i+2 become starts at i+1, and as the lists fill, starts at i
	for i := range l.len() {
		next[place(i)+2] = len(l.at(i))
	}
	for _, key := range more.keys {
		next[key+2]++
	}
	for i := 2; i < len(next); i++ {
		next[i] += next[i-1]
	}
	items := alloc[int32](mem, next[n+1])
	for i := range l.len() {
		end := &next[place(i)+1]
		*end += copy(items[*end:], l.at(i))
	}
	for i, key := range more.keys {
		items[next[key+1]] = more.items[i]
		next[key+1]++
	}
	return lists{next[:n+1], items}
}

// dedupe drops the repeats in each list. Items are less than limit.
func (l *lists) dedupe(mem *arena, limit int) {
	lastList := alloc[int32](mem, limit)
	defer free(mem, lastList)
	kept, start, items := 0, 0, l.items
	for i := 1; i < len(l.starts); i++ {
		for _, item := range items[start:l.starts[i]] {
			items[kept] = item
			kept += bit(lastList[item] != int32(i))
			lastList[item] = int32(i)
		}
		start, l.starts[i] = l.starts[i], kept
	}
	l.items = items[:kept]
}

// bit compiles to no branch.
func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// A pairSet collects the distinct codes that each cell has seen. It drops repeats only when they could be
// most of its memory.
type pairSet struct {
	mem          *arena
	settled      lists
	pending      pairs
	cells, codes int // which all are less than
	room         int // for pending pairs
}

const minPendingPairs = 1 << 20

// add gives codes[i] to cells[i]. They are less than the two limits.
func (s *pairSet) add(cells, codes []int32, cellLimit, codeLimit int) {
	s.pending.append(s.mem, pairs{cells, codes})
	s.cells, s.codes = max(s.cells, cellLimit), max(s.codes, codeLimit)
	if len(s.pending.keys) > max(minPendingPairs, s.room, s.cells) {
		s.settle()
	}
}

// addSets gives cells[i] the ids of the stored cell from[i]. Such sets have few repeats, so they wait for the end.
func (s *pairSet) addSets(cells []int32, r setReader, from []int32) {
	p := &s.pending
	for i, cell := range cells {
		p.reserve(s.mem, int(r.Counts.at(int(from[i]))))
		for p.items = r.appendIDs(p.items, from[i]); len(p.keys) < len(p.items); {
			s.codes = max(s.codes, int(p.items[len(p.keys)])+1)
			p.keys = append(p.keys, cell)
		}
	}
}

// settle brings s.settled up to date.
func (s *pairSet) settle() {
	all := len(s.settled.items) + len(s.pending.keys)
	s.replace(s.settled.extend(s.mem, s.cells, s.pending))
	s.pending = pairs{s.pending.keys[:0], s.pending.items[:0]}
	if s.room = 2 * len(s.settled.items); 4*len(s.settled.items) > 3*all { // it was not worth the work
		s.room *= 8
	}
}

func (s *pairSet) replace(settled lists) {
	s.settled.free(s.mem)
	s.settled = settled
	s.settled.dedupe(s.mem, s.codes)
}

// finish leaves s.settled with the lists of all the cells, in the given order.
func (s *pairSet) finish(order []int32) {
	s.replace(s.settled.regroup(s.mem, order, s.pending))
	free(s.mem, s.pending.keys)
	free(s.mem, s.pending.items)
	s.pending = pairs{}
}
