package cubestore

import (
	"os"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// hugePage is the unit in which memory is mapped.
const hugePage = 2 << 20

func wholePages(size int64) int64 { return (size + hugePage - 1) &^ (hugePage - 1) }

// regions are the arrays that the arenas of one allowance have outside the heap.
//
// A page from the system costs several times as much as clearing one, so freed memory is kept for the next array,
// up to half of the earlier peak, and never so much that the total passes that.
type regions struct {
	mu         sync.Mutex
	live       map[unsafe.Pointer]*region
	idle       [][]byte // oldest first
	held, peak int64    // bytes of memory in live
}

type region struct {
	data    []byte
	owner   *arena
	spilled bool // to a file
}

// memory returns how much of it counts against an allowance.
func (r *region) memory() int64 {
	if r.spilled {
		return 0
	}
	return int64(len(r.data))
}

func (all *regions) add(r *region) unsafe.Pointer {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.live[address(r.data)] = r
	all.held += r.memory()
	all.peak = max(all.peak, all.held)
	return address(r.data)
}

// shed returns idle memory to the system until at most so many bytes are left, or fewer if the peak says so.
func (all *regions) shed(room int64) {
	if all == nil {
		return
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	room = min(room, all.peak-all.held, all.peak/2)
	if all.held == 0 {
		room = 0
	}
	n := len(all.idle)
	for ; n > 0 && int64(len(all.idle[n-1])) <= room; n-- {
		room -= int64(len(all.idle[n-1]))
	}
	for _, data := range all.idle[:n] {
		unmap(data)
	}
	all.idle = slices.Delete(all.idle, 0, n)
}

// remove returns the owner's region that starts at an address, or nil.
func (all *regions) remove(owner *arena, start unsafe.Pointer) *region {
	if all == nil {
		return nil
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	r := all.live[start]
	if r == nil || r.owner != owner {
		return nil
	}
	delete(all.live, start)
	all.held -= r.memory()
	return r
}

// transfer gives an arena the region that starts at an address, and reports whether there is one.
func (all *regions) transfer(to *arena, start unsafe.Pointer) bool {
	if all == nil {
		return false
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	r := all.live[start]
	if r != nil {
		r.owner = to
	}
	return r != nil
}

func (all *regions) of(owner *arena) (starts []unsafe.Pointer) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for start, r := range all.live {
		if r.owner == owner {
			starts = append(starts, start)
		}
	}
	return starts
}

// recycle takes a region that has been removed.
func (all *regions) recycle(r *region) {
	if r.spilled {
		unmap(r.data)
		return
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	all.idle = append(all.idle, r.data)
}

// zeros returns whole pages of memory.
func (all *regions) zeros(size int) ([]byte, error) {
	if old := all.takeIdle(size); old != nil {
		if data, ok := remap(old, size); ok {
			clear(data[:min(len(old), size)])
			return data, nil
		}
		unmap(old)
	}
	data, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err == nil {
		preferHugePages(data)
	}
	return data, os.NewSyscallError("mmap", err)
}

// takeIdle returns the idle memory that is nearest to a size, leaving any that would mostly be wasted.
func (all *regions) takeIdle(size int) (data []byte) {
	all.mu.Lock()
	defer all.mu.Unlock()
	best, least := -1, size+1
	for i, data := range all.idle {
		if off := max(len(data)-size, size-len(data)); off < least {
			best, least = i, off
		}
	}
	if best >= 0 {
		data = all.idle[best]
		all.idle = slices.Delete(all.idle, best, best+1)
	}
	return data
}

func unmap(data []byte) {
	_ = unix.Munmap(data) // fails only for what was not mapped
}

var zeros [256 << 10]byte

// mapSpill maps a nameless file. It writes the file first, so that a full disk shows here and not as a fault.
func mapSpill(dir string, size int64) ([]byte, error) {
	f, err := os.CreateTemp(dir, spillPattern)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	err = os.Remove(f.Name())
	for left := size; left > 0 && err == nil; left -= int64(len(zeros)) {
		_, err = f.Write(zeros[:min(left, int64(len(zeros)))])
	}
	if err != nil {
		return nil, err
	}
	data, err := unix.Mmap(int(f.Fd()), 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return data, os.NewSyscallError("mmap", err)
}
