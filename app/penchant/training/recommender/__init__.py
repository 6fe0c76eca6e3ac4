"""`penchant train recommender`"""
