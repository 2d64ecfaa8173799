package repo

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// format is the hash by which a repository names its objects.
type format string

const (
	formatSHA1   format = "sha1"
	formatSHA256 format = "sha256"
)

func (f format) size() int { return len(f.sum(nil)) }

func (f format) sum(content []byte) []byte {
	if f == formatSHA256 {
		sum := sha256.Sum256(content)
		return sum[:]
	}
	sum := sha1.Sum(content)
	return sum[:]
}

// The modes of git's entries.
const (
	modeFolder  = 0o040000
	modeFile    = 0o100000
	modeLink    = 0o120000
	modeGitlink = 0o160000
	modeType    = 0o170000
)

// The bits of an index entry's flags, as in gitformat-index.
const (
	flagExtended     = 0x4000
	flagStage        = 0x3000
	flagLength       = 0x0fff
	flagSkipWorktree = 0x4000
	flagIntentToAdd  = 0x2000
)

// stat is what an index notes of a working file, to tell without reading it that it has not changed. The zero stat fits no file.
type stat struct {
	changed, modified             [2]uint32
	device, inode, uid, gid, size uint32
}

type entry struct {
	stat        stat
	mode        uint32
	id          []byte
	flags, more uint16
	path        string
}

// index is git's index file, in versions 2 to 4. It is read here since git could not write one without running the person's filters.
type index struct {
	format  format
	version uint32
	entries []entry
	// trees is the cache of tree ids, and resolved has the conflicts that were resolved. Other extensions are caches, and are dropped.
	trees, resolved []byte
	// partial says that the index is split or sparse, so that entries is not the whole of it.
	partial bool
}

var errIndex = errors.New("its index is damaged")

const (
	headerSize = 12
	statSize   = 40
	maxPath    = 1 << 16
)

func parseIndex(content []byte, f format) (*index, error) {
	x := &index{format: f, version: 2}
	if len(content) == 0 {
		return x, nil
	}
	idSize := f.size()
	if len(content) < headerSize+idSize || string(content[:4]) != "DIRC" {
		return nil, errIndex
	}
	x.version = binary.BigEndian.Uint32(content[4:])
	if x.version < 2 || x.version > 4 {
		return nil, fmt.Errorf("its index has the unknown version %d", x.version)
	}
	total := int(binary.BigEndian.Uint32(content[8:]))
	rest := content[headerSize : len(content)-idSize]
	x.entries = make([]entry, 0, min(total, len(rest)/statSize))
	previous := ""
	pathBytes := 0
	for range total {
		e, size := parseEntry(rest, x.version, idSize, previous)
		pathBytes += len(e.path)
		if size == 0 || pathBytes > maxLargeFile {
			return nil, errIndex
		}
		x.entries = append(x.entries, e)
		previous = e.path
		rest = rest[size:]
	}
	return x, x.parseExtensions(rest)
}

// parseEntry gives the entry at the start of b and its size, which is 0 if it is damaged.
func parseEntry(b []byte, version uint32, idSize int, previous string) (entry, int) {
	at := statSize + idSize + 2
	if len(b) < at+2 {
		return entry{}, 0
	}
	word := func(i int) uint32 { return binary.BigEndian.Uint32(b[4*i:]) }
	e := entry{
		stat: stat{
			changed: [2]uint32{word(0), word(1)}, modified: [2]uint32{word(2), word(3)},
			device: word(4), inode: word(5), uid: word(7), gid: word(8), size: word(9),
		},
		mode: word(6), id: b[statSize : statSize+idSize], flags: binary.BigEndian.Uint16(b[at-2:]),
	}
	if e.flags&flagExtended != 0 {
		e.more = binary.BigEndian.Uint16(b[at:])
		at += 2
	}
	e.flags &^= flagExtended | flagLength
	prefix := ""
	if version == 4 {
		dropped, size := parseOffset(b[at:])
		if size == 0 || dropped > len(previous) {
			return entry{}, 0
		}
		prefix = previous[:len(previous)-dropped]
		at += size
	}
	length := bytes.IndexByte(b[at:], 0)
	if length < 0 || len(prefix)+length > maxPath {
		return entry{}, 0
	}
	e.path = prefix + string(b[at:at+length])
	size := at + length + 1
	if version != 4 {
		size = (size + 7) &^ 7
	}
	if size > len(b) {
		return entry{}, 0
	}
	return e, size
}

// parseOffset reads git's number of variable width, of which each further byte adds one. Its size is 0 if it is damaged.
func parseOffset(b []byte) (n, size int) {
	for i, c := range b[:min(len(b), 4)] {
		n |= int(c & 0x7f)
		if c < 0x80 {
			return n, i + 1
		}
		n = (n + 1) << 7
	}
	return 0, 0
}

func appendOffset(b []byte, n int) []byte {
	digits := []byte{byte(n & 0x7f)}
	for n >>= 7; n > 0; n >>= 7 {
		n--
		digits = append(digits, 0x80|byte(n&0x7f))
	}
	slices.Reverse(digits)
	return append(b, digits...)
}

func (x *index) parseExtensions(rest []byte) error {
	for len(rest) > 0 {
		if len(rest) < 8 || int64(binary.BigEndian.Uint32(rest[4:])) > int64(len(rest)-8) {
			return errIndex
		}
		name := string(rest[:4])
		body := rest[8:][:binary.BigEndian.Uint32(rest[4:])]
		rest = rest[8+len(body):]
		switch {
		case name == "TREE":
			x.trees = body
		case name == "REUC":
			x.resolved = body
		case name == "link" || name == "sdir":
			x.partial = true
		case name[0] < 'A' || name[0] > 'Z':
			return fmt.Errorf("its index needs the unknown extension %q", name)
		}
	}
	return nil
}

func (x *index) bytes() []byte {
	version := x.version
	if version == 2 && slices.ContainsFunc(x.entries, func(e entry) bool { return e.more != 0 }) {
		version = 3
	}
	b := append(make([]byte, 0, 128*len(x.entries)+len(x.trees)+128), "DIRC"...)
	b = binary.BigEndian.AppendUint32(b, version)
	b = binary.BigEndian.AppendUint32(b, uint32(len(x.entries)))
	previous := ""
	for _, e := range x.entries {
		b = e.appendTo(b, version, previous)
		previous = e.path
	}
	b = appendExtension(b, "TREE", x.trees)
	b = appendExtension(b, "REUC", x.resolved)
	return append(b, x.format.sum(b)...)
}

func appendExtension(b []byte, name string, body []byte) []byte {
	if len(body) == 0 {
		return b
	}
	b = binary.BigEndian.AppendUint32(append(b, name...), uint32(len(body)))
	return append(b, body...)
}

func (e entry) appendTo(b []byte, version uint32, previous string) []byte {
	start := len(b)
	s := e.stat
	words := [...]uint32{s.changed[0], s.changed[1], s.modified[0], s.modified[1], s.device, s.inode, e.mode, s.uid, s.gid, s.size}
	for _, word := range words {
		b = binary.BigEndian.AppendUint32(b, word)
	}
	b = append(b, e.id...)
	flags := e.flags | uint16(min(len(e.path), flagLength))
	if e.more == 0 {
		b = binary.BigEndian.AppendUint16(b, flags)
	} else {
		b = binary.BigEndian.AppendUint16(b, flags|flagExtended)
		b = binary.BigEndian.AppendUint16(b, e.more)
	}
	if version == 4 {
		shared := 0
		for shared < min(len(previous), len(e.path)) && previous[shared] == e.path[shared] {
			shared++
		}
		b = appendOffset(b, len(previous)-shared)
		return append(append(b, e.path[shared:]...), 0)
	}
	b = append(b, e.path...)
	return append(b, make([]byte, 8-(len(b)-start)%8)...)
}

// distrust forgets the stat data of files that were modified in the second in which the index was written, or later. Git reads
// such a file since it may have changed unseen, and would stop doing so once the index had a later time.
func (x *index) distrust(written int64) {
	for i := range x.entries {
		if int64(x.entries[i].stat.modified[0]) >= written {
			x.entries[i].stat = stat{}
		}
	}
}

// staged is what an index or a tree has at one path: a line "MODE ID STAGE" for each stage. Nothing is "".
type staged string

func stagedOf(mode uint32, id []byte, stage int) staged {
	return staged(strconv.FormatUint(uint64(mode), 8) + " " + hex.EncodeToString(id) + " " + strconv.Itoa(stage) + "\n")
}

// contents has what is staged at each path. A file that is only to be added later has nothing staged.
func (x *index) contents() map[string]staged {
	all := make(map[string]staged, len(x.entries))
	for _, e := range x.entries {
		if e.more&flagIntentToAdd == 0 {
			all[e.path] += stagedOf(e.mode, e.id, int(e.flags&flagStage)>>12)
		}
	}
	return all
}

// entries gives the lines of s as entries for path.
func (s staged) entries(path string) []entry {
	var entries []entry
	for line := range strings.Lines(string(s)) {
		e := entry{path: path}
		var stage uint16
		if _, err := fmt.Sscanf(line, "%o %x %d", &e.mode, &e.id, &stage); err == nil {
			e.flags = stage << 12
			entries = append(entries, e)
		}
	}
	return entries
}

// set stages each path's new content. What lies outside a sparse checkout stays outside.
func (x *index) set(updates map[string]staged) {
	sparse := map[string]uint16{}
	x.entries = slices.DeleteFunc(x.entries, func(e entry) bool {
		_, updated := updates[e.path]
		if updated {
			sparse[e.path] = e.more & flagSkipWorktree
		}
		return updated
	})
	for path, content := range updates {
		for _, e := range content.entries(path) {
			e.more = sparse[path]
			x.entries = append(x.entries, e)
		}
	}
	slices.SortFunc(x.entries, func(a, b entry) int {
		return cmp.Or(strings.Compare(a.path, b.path), cmp.Compare(a.flags&flagStage, b.flags&flagStage))
	})
	x.forgetTrees(foldersOf(slices.Collect(maps.Keys(updates))))
}

// foldersOf has each folder that holds one of the paths, with a slash at its end. The top is "".
func foldersOf(paths []string) map[string]bool {
	folders := map[string]bool{}
	for _, path := range paths {
		for folder := path; folder != ""; {
			folder = folder[:strings.LastIndexByte(folder[:len(folder)-1], '/')+1]
			if folders[folder] {
				break
			}
			folders[folder] = true
		}
	}
	return folders
}

// clash gives a path that is staged both as a file and as a folder, or "".
func (x *index) clash() string {
	paths := make([]string, len(x.entries))
	for i, e := range x.entries {
		paths[i] = e.path
	}
	folders := foldersOf(paths)
	for _, e := range x.entries {
		if folders[e.path+"/"] && e.flags&flagStage == 0 {
			return e.path
		}
	}
	return ""
}

// forgetTrees marks the cached ids of the folders as unknown. It drops a cache that it cannot read.
func (x *index) forgetTrees(folders map[string]bool) {
	type level struct {
		folder string
		left   int
	}
	var kept []byte
	var open []level
	rest := x.trees
	x.trees = nil
	for len(rest) > 0 {
		name, after, _ := bytes.Cut(rest, []byte{0})
		line, after, _ := bytes.Cut(after, []byte{'\n'})
		var files, subtrees int
		if _, err := fmt.Sscanf(string(line), "%d %d", &files, &subtrees); err != nil {
			return
		}
		if files >= 0 {
			after = after[min(len(after), x.format.size()):]
		}
		for len(open) > 0 && open[len(open)-1].left <= 0 {
			open = open[:len(open)-1]
		}
		folder := ""
		if len(open) > 0 {
			open[len(open)-1].left--
			folder = open[len(open)-1].folder + string(name) + "/"
		}
		if len(folder) > maxPath {
			return
		}
		open = append(open, level{folder, subtrees})
		if folders[folder] {
			kept = fmt.Appendf(kept, "%s\x00-1 %d\n", name, subtrees)
		} else {
			kept = append(kept, rest[:len(rest)-len(after)]...)
		}
		rest = after
	}
	x.trees = kept
}
