package policy

import (
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

var builtInMemoryLimit = sync.OnceValue(func() int64 { return workerShare(memlimit.FromCgroup()) })

// workerShare leaves room for the daemon, since at a cgroup's limit the kernel may kill all that runs in it.
func workerShare(cgroupLimit uint64, err error) int64 {
	const most = 4 << 30
	if err != nil { // there is no limit, or no cgroup
		return most
	}
	return int64(min(cgroupLimit/4*3, most))
}
