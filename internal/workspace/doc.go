// Package workspace keeps the copy of one real folder that an agent gets, and the record of what a run changed in it.
//
// Start at [Open] and [Copy.Sync], which bring the person's changes to the copy and store the agent's in a [Record], and at
// [Record.Apply], which alone writes to the real folder. The caller serialises all calls on one Record and its Copy.
//
// The agent is taken to be hostile and to race every step, and the person to edit the real folder meanwhile. So:
//
//   - Both sides are reached by descriptors, one name at a time, and no link is followed (dir_linux.go).
//   - Each path has a base, the last version that both sides had. A side that differs from it has changed (settle.go).
//   - Nothing is overwritten. It is exchanged for its successor, looked at, and put back if it is not what was expected. The
//     journal names each exchange first, so that the next [OpenRecord] can finish it (swap.go).
//   - What is applied is the content that was stored when the change was judged, and never the copy's (content.go).
//   - A change is judged when it is found, and again against the real folder just before it is applied (guard.go).
package workspace
