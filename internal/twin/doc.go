// Package twin is a store too plain to be wrong, for the tests and the demo to
// compare the real one with.
//
// It keeps the newest version of each point and answers a selection by looking
// at every one. It shares no search code with the real store, not even the tests
// for a box, a circle and a polygon, and must stay that way.
package twin
