# The supervised networks, for `partlab tables --categories all`: each name's config files. <c> is the category.
pcn_pairs: [experiments/pcn_pairs_<c>.yaml]
foldingnet_pairs: [experiments/foldingnet_pairs_<c>.yaml]
topnet_pairs: [experiments/topnet_pairs_<c>.yaml]
snowflake_pairs: [experiments/snowflake_pairs_<c>.yaml]
pmpnet_pairs: [experiments/pmpnet_pairs_<c>.yaml]
knn_pairs: [experiments/knn_pairs_<c>.yaml]
pointr_pairs: [experiments/pointr_pairs_<c>.yaml]
adapointr_pairs: [experiments/adapointr_pairs_<c>.yaml]
