package source

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"

	"cvo.dev/cluster-version-operator/internal/release/imageref"
)

// checkImages checks the images that component.yaml names. One that no object has is often left over from an older
// version of a chart. It is only warned of, since a program may have it as its default.
func (c *component) checkImages() error {
	if len(c.config.Images) == 0 {
		return nil
	}
	unchanged := map[string]string{}
	for _, image := range c.config.Images {
		if _, err := imageref.Parse(image); err != nil {
			return c.configFault(fmt.Errorf("images: %w", err))
		}
		unchanged[image] = image
	}
	unused := sets.KeySet(unchanged)
	for _, m := range c.objects {
		object, err := m.Object()
		if err != nil {
			return err
		}
		unused = unused.Difference(imageref.Replace(object.Object, unchanged))
	}
	for _, image := range sets.List(unused) {
		const format = "no object has %s in one piece and with its tag, so it is exported, " +
			"but nothing is made to use its digest or its mirror"
		c.warn(c.configFile, format, image)
	}
	return nil
}
