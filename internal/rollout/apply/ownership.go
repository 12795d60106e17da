package apply

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"cvo.dev/cluster-version-operator/internal/kube"
)

// installers are the field managers of the tools that put whole manifests on a cluster.
var installers = []string{
	"kubectl-client-side-apply",
	"kubectl-last-applied",
	"kubectl-create",
	"kubectl-replace",
	"kubectl",
	"helm",
	"oc",
}

// neverAdopted are the fields that stay with a previous installer.
var neverAdopted = parsePaths("status", "metadata.finalizers")

const statusSubresource = "status"

// claimedManagedFields returns the managedFields under which our next apply removes all that should go, and nothing
// that should stay. It returns nil if live has those already.
func (d *Desired) claimedManagedFields(live *kube.Object) ([]metav1.ManagedFieldsEntry, error) {
	var (
		// others holds the entries that remain beside that of our apply.
		others  []metav1.ManagedFieldsEntry
		ours    = d.newApplyEntry()
		owned   = fieldpath.NewSet()
		changed bool
	)
	adopting := !slices.ContainsFunc(live.ManagedFields, d.isOurApply)
	for _, entry := range live.ManagedFields {
		if entry.Subresource == statusSubresource {
			others = append(others, entry)
			continue
		}
		fields, err := fieldsOf(entry)
		if err != nil {
			return nil, err
		}
		if d.isOurApply(entry) {
			ours = entry
			owned = owned.Union(fields)
			continue
		}
		if d.isOurs(entry) {
			// The API server counts our creates and updates as another manager, so their fields move to our apply.
			owned = owned.Union(fields)
			changed = true
			continue
		}

		claimed := d.fieldsToClaim(entry.Manager, fields, adopting)
		if claimed.Empty() {
			others = append(others, entry)
			continue
		}
		owned = owned.Union(claimed)
		changed = true
		if remaining := fields.Difference(claimed); !remaining.Empty() {
			reduced, err := withFields(entry, remaining)
			if err != nil {
				return nil, err
			}
			others = append(others, reduced)
		}
	}

	// We give up the ceded fields, because an apply that omits a field leaves it alone only if we do not own it.
	if ceded := filterFields(owned, d.policy.ceded.contain); !ceded.Empty() {
		owned = owned.Difference(ceded)
		changed = true
	}
	if !changed {
		return nil, nil
	}
	ours, err := withFields(ours, owned)
	if err != nil {
		return nil, err
	}
	return append(others, ours), nil
}

// fieldsToClaim returns which of another manager's fields we take. adopting is true if we have never applied the
// object.
func (d *Desired) fieldsToClaim(manager string, fields *fieldpath.Set, adopting bool) *fieldpath.Set {
	// A tool that set none of the manifest's fields did not install the object. An admin used it to add something.
	if adopting && slices.Contains(installers, manager) && anyField(fields.Leaves(), d.sets) {
		return filterFields(fields, d.adopts)
	}
	return filterFields(fields, d.policy.enforces)
}

// adopts reports whether we take the field at p from a previous installer.
func (d *Desired) adopts(p path) bool { return !neverAdopted.contain(p) && !d.policy.ceded.contain(p) }

// sets reports whether the manifest sets a field.
func (d *Desired) sets(field fieldpath.Path) bool { return setsField(d.object.Object, field) }

// holds reports whether a field is held to the manifest.
func (d *Desired) holds(field fieldpath.Path) bool {
	p := pathOf(field)
	return !d.policy.ceded.contain(p) && (d.policy.enforces(p) || d.sets(field))
}

// newApplyEntry returns the entry of managedFields, still without fields, that our first apply would get.
func (d *Desired) newApplyEntry() metav1.ManagedFieldsEntry {
	return metav1.ManagedFieldsEntry{
		Manager:    d.manager,
		Operation:  metav1.ManagedFieldsOperationApply,
		APIVersion: d.object.GetAPIVersion(),
		FieldsType: "FieldsV1",
		Time:       new(metav1.Now()),
	}
}

// ChangedBy names the field manager that last wrote a field which is held to the manifest, since our last apply. It
// returns "" if the API server kept no record, as happens when a field is removed.
func (d *Desired) ChangedBy(live *kube.Object) string {
	var latest metav1.ManagedFieldsEntry
	if i := slices.IndexFunc(live.ManagedFields, d.isOurApply); i >= 0 {
		latest.Time = live.ManagedFields[i].Time
	}
	for _, entry := range live.ManagedFields {
		if d.isOurApply(entry) || entry.Subresource == statusSubresource || entry.Time.Before(latest.Time) {
			continue
		}
		if fields, err := fieldsOf(entry); err == nil && anyField(fields.Leaves(), d.holds) {
			latest = entry
		}
	}
	return latest.Manager
}

// IsHeld reports whether a release applied live in order to hold it to a manifest. [ManagedLabel] alone does not tell,
// because labels get copied from one object to another.
func IsHeld(live *kube.Object) bool {
	return HasManagedLabel(live) && WasWrittenByRelease(live)
}

// HasManagedLabel reports whether live has [ManagedLabel], by which the operator's watches select objects. An object
// that a release has applied may lack it, because a webhook can remove it.
func HasManagedLabel(live *kube.Object) bool {
	return live.Labels[ManagedLabel] == "true"
}

// WasWrittenByRelease reports whether a release has created or applied live, also as a create-only object.
func WasWrittenByRelease(live *kube.Object) bool {
	byRelease := func(entry metav1.ManagedFieldsEntry) bool { return writtenBy(entry, FieldManager) }
	return slices.ContainsFunc(live.ManagedFields, byRelease)
}

// writtenBy reports whether entry records a manager's writes to the object itself, and not to a subresource.
func writtenBy(entry metav1.ManagedFieldsEntry, manager string) bool {
	return entry.Manager == manager && entry.Subresource == ""
}

// isOurs reports whether entry records our applies, or our creates and updates.
func (d *Desired) isOurs(entry metav1.ManagedFieldsEntry) bool { return writtenBy(entry, d.manager) }

// isOurApply reports whether entry records our applies.
func (d *Desired) isOurApply(entry metav1.ManagedFieldsEntry) bool {
	return d.isOurs(entry) && entry.Operation == metav1.ManagedFieldsOperationApply
}

// appliedFields returns the fields of live that our apply owns.
func (d *Desired) appliedFields(live *kube.Object) (*fieldpath.Set, error) {
	i := slices.IndexFunc(live.ManagedFields, d.isOurApply)
	if i < 0 {
		return fieldpath.NewSet(), nil
	}
	return fieldsOf(live.ManagedFields[i])
}
