image: registry.example.com/sample/shop
host: shop.example.com
