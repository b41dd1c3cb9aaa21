package cubestore

import (
	"fmt"
	"sync/atomic"
	"unsafe"
)

const (
	spillPattern = "*.spill"
	// minSpill is the least that is worth a file of its own.
	minSpill = 64 << 10
	// minMapping is the least that is worth keeping outside the heap, where it would wait for a collection once freed,
	// and so about double a build's memory.
	minMapping = 1 << 20
	// heapReserve is the most of a budget that garbage and small things need.
	heapReserve = 512 << 20
)

// An allowance is the memory that one build, delta or scan may take for its arrays.
type allowance struct {
	limit  int64
	used   atomic.Int64
	dir    string   // where arrays go past the limit; if empty, the work fails instead
	mapped *regions // nil without a dir
}

// An arena hands out arrays, which must hold no pointers, and which last until they are freed or it is
// released. When it cannot, it panics with an [exhausted], which guard turns into an error. A nil arena is the
// plain heap.
type arena struct {
	*allowance
	heap atomic.Int64
}

type exhausted struct{ err error }

// limitedArena fails with [ErrTooLarge] past the limit. Its arrays are ordinary ones, and it needs no release.
func limitedArena(limit int64) *arena {
	if limit <= 0 {
		return nil
	}
	return &arena{allowance: &allowance{limit: limit}}
}

// spillingArena maps files in dir once the budget is spent. Some of that is left for garbage and small things.
func spillingArena(budget int64, dir string) *arena {
	if budget <= 0 {
		return nil
	}
	a := &arena{allowance: &allowance{limit: max(budget*3/5, budget-heapReserve), dir: dir}}
	if dir != "" {
		a.mapped = &regions{live: map[unsafe.Pointer]*region{}}
	}
	return a
}

// sibling returns an arena with the same allowance and a lifetime of its own.
func (a *arena) sibling() *arena {
	if a == nil {
		return nil
	}
	return &arena{allowance: a.allowance}
}

func sizeOf[T any](n int) int64 {
	var element T
	return int64(n) * int64(unsafe.Sizeof(element))
}

// alloc returns n zeros.
func alloc[T any](a *arena, n int) []T {
	if a != nil && n > 0 {
		if mapped := a.take(sizeOf[T](n)); mapped != nil {
			return unsafe.Slice((*T)(mapped), n)
		}
	}
	return make([]T, n)
}

// free gives back an array early. It must be as alloc or grow returned it, but for its length.
func free[T any](a *arena, s []T) {
	if a != nil && cap(s) > 0 {
		a.give(unsafe.Pointer(unsafe.SliceData(s)), sizeOf[T](cap(s)))
	}
}

// grow makes room for n more elements. If that moves them, it frees the old array.
func grow[T any](a *arena, s []T, n int) []T {
	if len(s)+n <= cap(s) {
		return s
	}
	return regrow(a, s, n)
}

func regrow[T any](a *arena, s []T, n int) []T {
	if sizeOf[T](cap(s)) >= minMapping && a != nil {
		room := max(len(s)+n, cap(s)+cap(s)/4)
		if start := a.extend(address(s), sizeOf[T](room)); start != nil {
			return unsafe.Slice((*T)(start), room)[:len(s)]
		}
	}
	wider := alloc[T](a, max(len(s)+n, 2*cap(s)))[:len(s)]
	copy(wider, s)
	free(a, s)
	return wider
}

func clone[T any](a *arena, s []T) []T { return append(alloc[T](a, len(s))[:0], s...) }

// reserve counts so many bytes against the allowance, if it has them.
func (a *allowance) reserve(size int64) bool {
	if a.used.Add(size) <= a.limit {
		return true
	}
	a.used.Add(-size)
	return false
}

// heapCost returns what an array on the heap counts for. A build lasts long enough for as much garbage to gather.
func (a *allowance) heapCost(size int64) int64 {
	if a.mapped != nil {
		return 2 * size
	}
	return size
}

// shed keeps the memory that waits to be used again within the limit too.
func (a *allowance) shed() { a.mapped.shed(a.limit - a.used.Load()) }

// take returns a mapping for an array, or nil if it is to be on the heap.
func (a *arena) take(size int64) unsafe.Pointer {
	defer a.shed()
	var data []byte
	var err error
	spills, spilled := a.mapped != nil, false
	switch {
	case spills && size >= minMapping && a.reserve(wholePages(size)):
		data, err = a.mapped.zeros(int(wholePages(size)))
	case (!spills || size < minMapping) && a.reserve(a.heapCost(size)):
		a.heap.Add(size)
		return nil
	case !spills:
		panic(a.tooLarge())
	case size < min(minSpill, a.limit):
		a.charge(size)
		return nil
	default:
		data, err = mapSpill(a.dir, size)
		spilled = true
	}
	if err != nil {
		panic(exhausted{fmt.Errorf("cubestore: making room for %d bytes: %w", size, err)})
	}
	return a.mapped.add(&region{data, a, spilled})
}

// extend makes an array longer without copying it, and returns where it then is, or nil if it cannot.
func (a *arena) extend(start unsafe.Pointer, size int64) unsafe.Pointer {
	r := a.mapped.remove(a, start)
	if r == nil {
		return nil
	}
	defer a.shed()
	extended := false
	if more := wholePages(size) - r.memory(); !r.spilled && a.reserve(more) {
		if r.data, extended = remap(r.data, int(wholePages(size))); !extended {
			a.used.Add(-more)
		}
	}
	if start = a.mapped.add(r); !extended {
		return nil
	}
	return start
}

// charge counts memory that is on the heap come what may, or with a negative size takes it off the count.
func (a *arena) charge(size int64) {
	if a == nil {
		return
	}
	if a.give(nil, -size); size > 0 && a.dir == "" && a.used.Load() > a.limit {
		panic(a.tooLarge())
	}
}

func (a *allowance) tooLarge() exhausted {
	return exhausted{fmt.Errorf("%w: it needs more than %d bytes of memory", ErrTooLarge, a.limit)}
}

func (a *arena) give(start unsafe.Pointer, size int64) {
	if r := a.mapped.remove(a, start); r != nil {
		size = r.memory()
		a.mapped.recycle(r)
	} else {
		a.heap.Add(-size)
		size = a.heapCost(size)
	}
	a.used.Add(-size)
}

// release frees every array. No goroutine may still be using the arena.
func (a *arena) release() {
	if a == nil {
		return
	}
	if a.give(nil, a.heap.Load()); a.mapped == nil {
		return
	}
	for _, start := range a.mapped.of(a) {
		a.give(start, 0)
	}
	a.shed()
}

// trim returns to the system what has been freed. Pages that were just in use are the cheapest to write a file to.
func (a *arena) trim() {
	if a != nil {
		a.mapped.shed(0)
	}
}

// keepBlobs makes blobs outlive the sibling in which they were made. It takes over the large ones, and copies the rest.
func (a *arena) keepBlobs(blobs []*blob) {
	if a == nil {
		return
	}
	var small []*blob
	size := 0
	for _, b := range blobs {
		if b.bytes != nil && !a.mapped.transfer(a, address(b.bytes)) {
			small, size = append(small, b), size+len(b.bytes)
		}
	}
	all := alloc[byte](a, size)[:0]
	for _, b := range small {
		all = append(all, b.bytes...)
		b.bytes = all[len(all)-len(b.bytes) : len(all) : len(all)]
	}
}
