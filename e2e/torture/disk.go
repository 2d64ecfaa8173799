//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sys/unix"
)

// roomy is the tmpfs's size while it is not full. It takes only the memory that it uses.
const roomy = "size=4g,mode=755"

// unmountScript waits for its input to close, as it does however this process ends, and for the database to stop.
const unmountScript = `trap '' INT HUP; read _; for i in $(seq 100); do umount "$0" && break; sleep 0.2; done; rmdir "$0"`

// disk holds the homes and the database. It is a tmpfs of its own where mounting is allowed.
type disk struct {
	dir            string
	unmounter      *exec.Cmd
	unmounterInput io.Closer
}

func newDisk(mount bool) (*disk, error) {
	dir, err := os.MkdirTemp("", "behest-torture-disk-")
	if err != nil {
		return nil, err
	}
	d := &disk{dir: dir}
	if err := os.Chmod(dir, 0o755); err != nil {
		return d, err
	}
	if !mount {
		return d, nil
	}
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, roomy); err != nil {
		return d, nil //nolint:nilerr // Where mounting is not allowed, a file size limit stands in.
	}
	d.unmounter = exec.Command("sh", "-c", unmountScript, dir)
	d.unmounter.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	d.unmounterInput, err = d.unmounter.StdinPipe()
	if err != nil {
		return d, err
	}
	return d, d.unmounter.Start()
}

func (d *disk) mounted() bool { return d.unmounterInput != nil }

func (d *disk) String() string {
	if d.mounted() {
		return "a tmpfs that shrinks"
	}
	return "a file size limit"
}

func (d *disk) close() {
	if d.mounted() {
		_ = d.unmounterInput.Close()
		_ = d.unmounter.Wait()
	}
	_ = os.RemoveAll(d.dir)
}

// shrink leaves the tmpfs with only so many pages free.
func (d *disk) shrink(pages uint64) error {
	var err error
	// It cannot be made smaller than what it holds, which may have grown meanwhile.
	for range 100 {
		var fs unix.Statfs_t
		if err := unix.Statfs(d.dir, &fs); err != nil {
			return err
		}
		err = d.resize(fmt.Sprintf("nr_blocks=%d", fs.Blocks-fs.Bfree+pages))
		if !errors.Is(err, unix.EINVAL) {
			break
		}
	}
	return err
}

func (d *disk) resize(to string) error { return unix.Mount("", d.dir, "", unix.MS_REMOUNT, to) }

// limitFiles has the processes' writes fail from an offset on, in any file.
func limitFiles(size uint64, pids ...int) error {
	for _, pid := range pids {
		err := limitFilesOf(pid, size)
		if err != nil && !errors.Is(err, unix.ESRCH) {
			return fmt.Errorf("limiting the files of process %d: %w", pid, err)
		}
	}
	return nil
}

func limitFilesOf(pid int, size uint64) error {
	var limit unix.Rlimit
	if err := unix.Prlimit(pid, unix.RLIMIT_FSIZE, nil, &limit); err != nil {
		return err
	}
	limit.Cur = min(size, limit.Max)
	return unix.Prlimit(pid, unix.RLIMIT_FSIZE, &limit, nil)
}

// backends lists the processes of the harness's own PostgreSQL, but for the first.
func backends(ctx context.Context, url string) ([]int, error) {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	rows, _ := conn.Query(ctx, `SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()`)
	return pgx.CollectRows(rows, pgx.RowTo[int])
}
