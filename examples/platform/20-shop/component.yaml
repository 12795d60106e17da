apiVersion: cvo.dev/v1alpha1
kind: Component
namespace: shop
helm:
  chart: ../_charts/shop
  values:
    image: registry.example.com/sample/shop:0.0.1-snapshot
    # Each cluster fills this in for itself.
    host: shop.${value:domain}
