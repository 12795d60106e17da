// Package apply makes one live object match its manifest.
//
// [NewDesired] prepares a manifest, and [Apply] writes it. A write is a server-side apply, on condition that the object
// is still at the resource version that was inspected. The sections below explain what this package adds to that, and
// define the words that its code uses.
//
// # Exclusive, shared and ceded fields
//
// A server-side apply restores the fields that the manifest sets, and leaves alone whatever others have added. That is
// not enough: a container that someone added to a Deployment must go. So each kind has a policy (policy.go), which
// names three sets of fields:
//
//   - Exclusive fields are the release's alone. What others add there is removed. A Deployment's spec is exclusive.
//   - Shared fields are exceptions within exclusive ones, where others may add. A Deployment's tolerations are shared.
//   - Ceded fields are left to another controller. The manifest's value counts only when the object is created, and the
//     field is never changed or removed afterwards. A ServiceAccount's imagePullSecrets are ceded.
//
// The fields that an admin has the operator ignore are ceded too (ignore.go).
//
// A field is enforced if it is exclusive, and neither shared nor ceded. A field is held to the manifest if it is
// enforced, or if the manifest sets it and it is not ceded. A change to a held field is drift.
//
// # Claiming fields
//
// The API server records in metadata.managedFields which field manager owns each field, and an apply removes a field
// only if its own manager owned it and the manifest omits it. To have a field removed that someone else set, this
// package first claims it (ownership.go): it patches managedFields to move the field to our manager. The apply that
// follows then removes the field.
//
// Enforced fields are claimed from anyone. When an object is applied for the first time, it is also adopted: the fields
// of the tool that installed it, such as Helm or kubectl, are claimed too. Ceded fields go the other way: we give up
// owning them, so that an apply which omits them leaves them alone.
//
// # When an apply is not enough
//
// The API server refuses to apply some manifests that it accepts in a create or an update: those with unknown fields or
// repeated list keys, and those that conflict with a default in the live object. They are written with a create or an
// update instead (write.go), and overlay.go works out what an apply would have made of the object. Tolerations and node
// selectors can only be applied whole, so they are merged here (placement.go). An immutable field is changed by
// deleting and creating the object, where that is allowed (recreate.go).
//
// # Receipts
//
// A [Receipt] is a small record of an object's held fields, as the API server returned them after an apply. Comparing
// it with the receipt of a later state tells drift from harmless changes, without writing to the object. A
// [SealedReceipt] can be stored, so that the next process can do the same (seal.go).
package apply
