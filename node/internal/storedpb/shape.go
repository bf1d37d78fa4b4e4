package storedpb

import "github.com/octrail/octrail/lsmoctree"

// EncodeShape returns a shape's message.
func EncodeShape(s lsmoctree.Shape) *Shape {
	return &Shape{From: s.From, To: s.To, CubeLevel: int32(s.CubeLevel)}
}

// DecodeShape returns a message's shape.
func DecodeShape(m *Shape) lsmoctree.Shape {
	return lsmoctree.Shape{From: m.GetFrom(), To: m.GetTo(), CubeLevel: int(m.GetCubeLevel())}
}
