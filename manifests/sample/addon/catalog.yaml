# A rehearsal publishes the bundles beside this file, and fills in their images.
schema: olm.package
name: greeter
defaultChannel: stable
---
schema: olm.channel
package: greeter
name: stable
entries:
- {name: greeter.v0.1.0}
- {name: greeter.v0.2.0, replaces: greeter.v0.1.0}
---
schema: olm.bundle
package: greeter
name: greeter.v0.1.0
image: ${greeter.v0.1.0}
properties:
- {type: olm.package, value: {packageName: greeter, version: 0.1.0}}
- {type: olm.gvk, value: {group: sample.example.com, version: v1, kind: Greeting}}
---
schema: olm.bundle
package: greeter
name: greeter.v0.2.0
image: ${greeter.v0.2.0}
properties:
- {type: olm.package, value: {packageName: greeter, version: 0.2.0}}
- {type: olm.gvk, value: {group: sample.example.com, version: v1, kind: Greeting}}
