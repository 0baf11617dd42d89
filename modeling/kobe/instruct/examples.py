"""Made-up products with their descriptions, which show a chat model how to write."""

from dataclasses import dataclass

from modeling.kobe.product import ProductText


@dataclass(frozen=True)
class Example:
    """A product with a description that keeps to its facts."""

    product: ProductText
    description: str


ENGLISH = (
    Example(
        ProductText("Slate Ceramic Vase", {"Tags": "Ceramic,Grey", "Type": "Indoor", "Vendor": "Company 9"}),
        "This grey ceramic vase brings a calm touch to your home. Fill it with a few fresh flowers for the dining "
        "table.",
    ),
    Example(
        ProductText(
            "Corrie Trail Vest",
            {
                "categories": "Women/Tops/Vests",
                "climate": "All-weather,Cool,Spring,Windy",
                "color": "Green,Grey,Red",
                "material": "Nylon,Wool",
                "pattern": "Solid",
                "size": "S,M,L,XL",
                "style": "Insulated,Full Zip",
            },
        ),
        "The Corrie Trail Vest is an insulated women's vest with a full zip, made of nylon and wool. It comes in "
        "solid green, grey or red, in sizes S to XL. Reach for it on cool, windy days.",
    ),
    Example(
        ProductText("Halden", {"Color": "Moss,Inkwell", "Size": "Medium,Large", "Type": "Helmets", "Vendor": "Tolvik"}),
        "The Halden is a helmet from Tolvik. It comes in Moss or Inkwell, in size Medium or Large. Take it along on "
        "your next trip to the mountains.",
    ),
    Example(
        ProductText(
            "Brovik Men Olive Slim Fit Checked Casual Shirt",
            {"Gender": "Men", "PrimaryColor": "Olive", "ProductBrand": "Brovik"},
        ),
        "This men's olive shirt from Brovik has a slim fit and a casual checked pattern. Pair it with dark jeans and "
        "white sneakers for a weekend out.",
    ),
    Example(
        ProductText(
            "Tern Commuter Pack",
            {
                "activity": "Hiking,School,Travel",
                "category": "Gear,Bags",
                "features": "Hydration Pocket,Lightweight,Reflective",
                "material": "Canvas,Mesh",
                "strap": "Adjustable,Double,Padded",
                "style": "Backpack,Laptop",
            },
        ),
        "The Tern Commuter Pack is a lightweight laptop backpack in canvas and mesh. It is reflective, and has a "
        "hydration pocket and adjustable, padded straps. Take it to school, on a hike or on your travels.",
    ),
    Example(
        ProductText("Bracelet with Star", {"Tags": "Copper,Cord,Star", "Type": "Bracelet", "Vendor": "Company 4"}),
        "A star sets off this bracelet in copper and cord. It adds a playful touch to a plain white shirt, and makes "
        "a lovely birthday gift.",
    ),
    Example(
        ProductText("Vektor 90", {"Color": "Black/Lime", "Size": "158cm", "Type": "Snowboards", "Vendor": "Orsa"}),
        "The Vektor 90 is a snowboard from Orsa. It comes in Black/Lime, in size 158cm. Bring it along for your next "
        "day on the slopes.",
    ),
    Example(
        ProductText("Green Linen Blazer", {"Tags": "women", "Vendor": "test-store"}),
        "This women's blazer in green linen brings a fresh note to your wardrobe. Wear it over a white top for the "
        "office.",
    ),
    Example(
        ProductText(
            "Nestora Set of 2 Teal Printed Cushion Covers",
            {"Gender": "Unisex", "PrimaryColor": "Blue", "ProductBrand": "Nestora"},
        ),
        "Freshen up your sofa with this set of two printed cushion covers from Nestora. Their teal looks lovely "
        "beside a cream throw.",
    ),
    Example(
        ProductText(
            "Amrapa Women Maroon Embroidered Lehenga with Blouse & Stole",
            {"Gender": "Women", "PrimaryColor": "Maroon", "ProductBrand": "Amrapa"},
        ),
        "This women's embroidered lehenga from Amrapa comes in maroon, together with a blouse and a stole. Save it "
        "for a wedding or a festive evening.",
    ),
    Example(
        ProductText(
            "ARLO & FINCH Women Black Solid High-Rise Flared Trousers AF2291",
            {"Gender": "Women", "PrimaryColor": "Black", "ProductBrand": "ARLO & FINCH"},
        ),
        "These women's trousers from ARLO & FINCH come in solid black, with a high rise and a flared leg. Wear them "
        "with a blouse for the office.",
    ),
)
CHINESE = (
    Example(
        ProductText("青禾 陶瓷花瓶", {"颜色": "灰色", "风格": "简约"}),
        "这款青禾陶瓷花瓶采用灰色设计，简约大方。摆在客厅或书房，都能为家增添一份雅致。",
    ),
    Example(
        ProductText(None, {"类型": "裙", "图案": "格子", "裙长": "半身裙", "裙腰型": "高腰", "材质": "棉"}),
        "这条棉质半身裙以格子图案点缀，高腰设计拉长身材比例。搭配一件白衬衫，通勤或约会都合适。",
    ),
)
