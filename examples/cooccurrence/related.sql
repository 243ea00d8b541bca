-- For each product, the three that its viewers most often view too. at_scale.sql costs this for ten billion views.
CREATE TABLE user_views AS FROM (VALUES
    (1, 'kettle'), (1, 'teapot'), (1, 'mug'), (2, 'kettle'), (2, 'teapot'), (2, 'teapot'),
    (3, 'kettle'), (3, 'toaster'), (3, 'mug'), (4, 'kettle'), (4, 'grill'), (4, 'teapot')
) AS t(user_id, product);

WITH viewed AS (SELECT DISTINCT user_id, product FROM user_views)
SELECT a.product, b.product AS related, count(*) AS together
FROM viewed a JOIN viewed b ON a.user_id = b.user_id AND a.product <> b.product
GROUP BY a.product, related
QUALIFY row_number() OVER (PARTITION BY a.product ORDER BY together DESC, related) <= 3
ORDER BY a.product, together DESC, related;
