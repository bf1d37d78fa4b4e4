// Package roster remembers in which tree each object of a stream was last seen, so
// that a search for last points opens only the trees that hold them, out of years of others.
//
// A roster is made from the trees' id indexes when a search wants it. No write keeps it
// up, and it is never stored. What it says rests on points that were there when their trees
// were enrolled. A write takes none away, so it spoils only what is said of the tree that
// it went to. A delete or a drop may, and then all that is said of earlier trees is void.
//
// It only ever leaves out trees that cannot matter. Without it the answers are the same.
package roster
