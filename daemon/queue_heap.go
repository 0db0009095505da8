package daemon

type itemHeap []*item

func (h itemHeap) Len() int { return len(h) }

// Less keeps neighbours on the disk together, which spares the kernel's caches.
func (h itemHeap) Less(i, j int) bool {
	if h[i].due.Equal(h[j].due) {
		return h[i].uri < h[j].uri
	}
	return h[i].due.Before(h[j].due)
}

func (h itemHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].position = i
	h[j].position = j
}

func (h *itemHeap) Push(x any) {
	x.(*item).position = len(*h)
	*h = append(*h, x.(*item))
}

func (h *itemHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	last.position = -1
	return last
}
